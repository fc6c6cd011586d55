"""The `objects` clusterer: one cluster for each physical thing."""

import numpy as np

from lhmst_platform.clusters.clustering import Clustering, clustering_from_labels
from lhmst_platform.clusters.inputs import ClusterInputs
from lhmst_platform.plugins.base import Clusterer


class Objects(Clusterer):
    """One cluster for each physical thing, with each image in at most one."""

    name = "objects"

    def cluster(self, inputs: ClusterInputs) -> Clustering:
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        edges, nodes = inputs.graph, len(inputs.image_ids)
        graph = csr_array((np.ones(len(edges.a)), (edges.a, edges.b)), shape=(nodes, nodes))
        return clustering_from_labels(connected_components(graph, directed=False)[1], edges, "edge")
