"""The `iconoid_shift` clusterer."""

import numpy as np

from lhmst_platform.clusters.clustering import Clustering
from lhmst_platform.clusters.inputs import ClusterInputs
from lhmst_platform.plugins.base import Clusterer


class IconoidShift(Clusterer):
    """The popular views: each iconoid with the images that overlap it. Views may share images."""

    name = "iconoid_shift"

    def cluster(self, inputs: ClusterInputs) -> Clustering:
        iconic, member, parent = (np.searchsorted(inputs.image_ids, ids) for ids in inputs.shifts)
        return Clustering(iconic, member, np.where(inputs.shifts.parent_id < 0, -1, parent))
