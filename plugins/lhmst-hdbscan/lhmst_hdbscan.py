"""An lhmst clusterer in one file."""

import numpy as np
from pydantic import Field

from lhmst_platform.clusters.clustering import Clustering, clustering_from_labels
from lhmst_platform.clusters.inputs import ClusterInputs
from lhmst_platform.plugins.base import Clusterer
from lhmst_platform.plugins.hookspecs import hookimpl
from lhmst_platform.settings.section import Section

_NEAR = 1e-3  # a sparse matrix cannot hold a distance of 0
_FAR = 2.0  # overlap distances end at 1


class Hdbscan(Clusterer):
    """HDBSCAN on overlap distances: dense groups of views, with no distance threshold to choose."""

    name = "hdbscan"

    class Options(Section):
        min_cluster_size: int = Field(4, ge=2, le=100, description="The fewest images in a cluster.")
        min_samples: int = Field(2, ge=1, le=100, description="The fewest edges of an image in a cluster.")

    def cluster(self, inputs: ClusterInputs) -> Clustering:
        from scipy.sparse import block_array, csr_array
        from sklearn.cluster import HDBSCAN

        graph, nodes = inputs.graph, len(inputs.image_ids)
        one_way = csr_array((graph.distance.clip(min=_NEAR), (graph.a, graph.b)), shape=(nodes, nodes))
        # scikit-learn wants one connected graph, and enough neighbours for every node. A clique of hubs, far from
        # all images, gives it both. As a cluster of its own, it also lets all the images be one cluster.
        hubs = max(self.options.min_cluster_size, self.options.min_samples + 1)
        far = np.full((nodes, hubs), _FAR)
        distances = block_array([[one_way + one_way.T, far], [far.T, _NEAR * (1 - np.eye(hubs))]], format="csr")
        model = HDBSCAN(**self.options.model_dump(), metric="precomputed", copy=False)
        labels = model.fit_predict(distances)
        return clustering_from_labels(np.where(labels == labels[-1], -1, labels)[:nodes], graph, "density")


@hookimpl
def lhmst_clusterers() -> list[type[Clusterer]]:
    return [Hdbscan]
