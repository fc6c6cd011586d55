"""The [trees] table."""

from typing import Literal

from pydantic import Field

from lhmst_platform.settings.section import Section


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
