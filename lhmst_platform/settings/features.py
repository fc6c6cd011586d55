"""The [features] table."""

from typing import Literal, get_args

from pydantic import Field

from lhmst_platform.settings.section import Section

GridSide = Literal[32, 64, 128, 256, 512]
GRID_SIDES: tuple[int, ...] = get_args(GridSide)


class FeatureSettings(Section):
    """How an image is described. Changing any key but `max_megapixels` reads every photo again."""

    max_megapixels: int = Field(1000, ge=1, description="A larger image is skipped without being decoded.")
    max_features: int = Field(1800, ge=100, le=8000, description="The most local features kept of an image.")
    vocabulary: str = Field(
        "builtin",
        pattern=r"^[\w.-]+$",
        description='"builtin", or the name that `lhmst vocabulary train` printed for one of your own.',
    )
    grid_side: GridSide = Field(
        128, description="Words in each half of the vocabulary's grid. A finer grid searches faster, and finds less."
    )
