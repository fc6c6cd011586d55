"""The [matching] table."""

from pydantic import Field

from lhmst_platform.settings.section import Section


class MatchingSettings(Section):
    """Which pairs of images are examined, and which become edges."""

    min_inliers: int = Field(10, ge=6, description="The fewest distinct matched positions that make an edge.")
    edge_filters: list[str] = Field(["overlay"], description="The checks that a verified pair must also pass.")
    embedder: str = Field(
        "auto", description='An embedder plugin by name, "none", or "auto" for the installed one if there is one.'
    )
