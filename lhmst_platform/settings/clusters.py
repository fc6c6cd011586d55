"""The [clusters] table."""

from pydantic import Field

from lhmst_platform.settings.section import Section


class ClusterSettings(Section):
    """Which clusterers run."""

    use: list[str] = Field(
        ["objects", "iconoid_shift", "single_link"], description="Clusterers that `lhmst plugins` lists."
    )
