"""The [matching] table."""

from pydantic import Field

from lhmst_platform.settings.section import Section

# A pair below either of these is no more than chance gives.
WEAKEST_INLIERS = 7
WEAKEST_EVIDENCE = 1.6

MOST_CANDIDATES = 32


class MatchingSettings(Section):
    """Which pairs of images are examined, and which become edges."""

    candidates: int = Field(
        11, ge=1, le=MOST_CANDIDATES, description="How many of its most similar images each image is compared with."
    )
    min_inliers: int = Field(
        10, ge=WEAKEST_INLIERS, description="The fewest distinct matched positions that make an edge."
    )
    min_evidence: float = Field(
        2.7,
        ge=WEAKEST_EVIDENCE,
        description="The least evidence for an edge. An inlier adds up to 1: less if crowded, or one of many alike.",
    )
    edge_filters: list[str] = Field(["overlay"], description="The checks that a verified pair must also pass.")
    embedder: str = Field(
        "auto", description='An embedder plugin by name, "none", or "auto" for the installed one if there is one.'
    )
