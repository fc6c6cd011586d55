"""The tables and keys of lhmst.toml."""

from typing import Any, Literal, get_args

from pydantic import Field

from lhmst_platform.settings.section import Section


class CollectionSettings(Section):
    """Which files are read."""

    exclude: list[str] = Field(
        [], description='Files and folders to ignore, as patterns for a name or a path: ["*.xmp", "2019/rejects"].'
    )
    max_removed_share: float = Field(
        0.8, ge=0, le=1, description="A sync that would remove more of the images needs --allow-mass-removal."
    )
    settle_seconds: float = Field(
        10.0, ge=0, description="Dagster's sensor waits until no new file has been written for this long."
    )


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


# A pair below either of these is no more than chance gives. Lower ones cost time, and add next to nothing.
WEAKEST_INLIERS = 7
WEAKEST_EVIDENCE = 1.0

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


class TreeSettings(Section):
    """How spanning trees are grown, and how Iconoid Shift moves on them."""

    strategy: str = Field("lh_mst", description="A spanning-tree strategy that `lhmst plugins` lists.")
    radius: float = Field(
        0.9, gt=0, le=1, description="The horizon: an image joins a tree only below this overlap distance to its root."
    )
    weights: Literal["flat", "hinge"] = Field(
        "flat", description='Whether the images of a tree pull alike ("flat"), or less far from its root ("hinge").'
    )
    seeds: Literal["cover", "min_hash", "all"] = Field(
        "cover",
        description='Where Iconoid Shift starts: at the best-connected images that no tree has reached yet ("cover"), '
        'where geometric min-hash sketches collide ("min_hash"), or at every image with an edge ("all").',
    )
    update: Literal["exact", "paper"] = Field(
        "exact",
        description='"exact" always equals a rebuild. "paper" only extends the trees of Iconoid Shift, as the '
        "paper's Algorithm 3 does, so the results depend on the order of the batches.",
    )


class ClusterSettings(Section):
    """Which clusterers run."""

    use: list[str] = Field(
        ["objects", "iconoid_shift", "single_link"], description="Clusterers that `lhmst plugins` lists."
    )


class Settings(Section):
    collection: CollectionSettings = Field(default_factory=CollectionSettings)
    features: FeatureSettings = Field(default_factory=FeatureSettings)
    matching: MatchingSettings = Field(default_factory=MatchingSettings)
    trees: TreeSettings = Field(default_factory=TreeSettings)
    clusters: ClusterSettings = Field(default_factory=ClusterSettings)
    options: dict[str, dict[str, Any]] = Field(
        {}, description="[options.NAME] holds the options of the strategy, clusterer, edge filter or embedder NAME."
    )
