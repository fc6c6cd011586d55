"""The clusterers `iconoid_shift` and `single_link`, which read their clusters off the stored trees."""

import numpy as np
from pydantic import Field

from lhmst_platform.clusters.clustering import Clustering, components, iconic_images, inner_degrees
from lhmst_platform.clusters.inputs import ClusterInputs
from lhmst_platform.numerics.arrays import distinct
from lhmst_platform.plugins.base import Clusterer
from lhmst_platform.settings.section import Section


class IconoidShift(Clusterer):
    """The popular views: each iconoid with the images that overlap it. Views may share images."""

    name = "iconoid_shift"

    def cluster(self, inputs: ClusterInputs) -> Clustering:
        iconic, member, parent = (np.searchsorted(inputs.image_ids, ids) for ids in inputs.shifts)
        return Clustering(iconic, member, np.where(inputs.shifts.parent_id < 0, -1, parent))


class SingleLink(Clusterer):
    """What stays connected when the forest's edges above a threshold are cut.

    The iconic image is the member with the most edges inside its cluster.
    """

    name = "single_link"

    class Options(Section):
        threshold: float = Field(0.9, ge=0, le=1, description="Edges of a greater overlap distance are cut.")

    def cluster(self, inputs: ClusterInputs) -> Clustering:
        forest, graph = inputs.forest, inputs.graph
        parent = np.where(forest.distance <= self.options.threshold, forest.parent, -1)
        children = np.flatnonzero(parent >= 0)
        labels = components(len(parent), children, parent[children])
        iconic = iconic_images(labels, inner_degrees(labels, graph))
        members = np.flatnonzero(iconic >= 0)
        return Clustering(iconic[members], members, _rooted_at(parent, distinct(iconic[members]))[members])


def _rooted_at(parent: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """The same trees, with the path from each new root to the old one turned round."""
    turned = parent.copy()
    nodes, below = roots, np.full(len(roots), -1)
    while len(nodes):
        turned[nodes] = below
        below = nodes[parent[nodes] >= 0]
        nodes = parent[below]
    return turned
