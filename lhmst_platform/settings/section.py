"""What every table of lhmst.toml has in common."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Unknown keys are errors. Each field's `description` is its documentation, in lhmst.toml and in the manual."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)
