"""The clusterers `iq_means` and `dynamic_iq_means`, which group whole images by their global descriptors."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
from pydantic import Field

from lhmst_platform.clusters.clustering import Clustering, clustering_from_labels
from lhmst_platform.clusters.inputs import ClusterInputs
from lhmst_platform.plugins.base import Clusterer
from lhmst_platform.settings.section import Section

_IMAGES_A_STARTING_CLUSTER = 3
_MOST_STARTING_CLUSTERS = 50_000
_GAP_OF_EMBEDDINGS, _GAP_OF_FEATURES = 4.5, 4.0  # aggregated features leave narrower gaps between clusters
_LARGEST_SHARE = 0.5  # one landmark may well fill much of a collection


class _OfGlobalDescriptors(Clusterer):
    @abstractmethod
    def parameters(self, images: int, embedded: bool) -> dict[str, Any]:
        """Those of `IQMeans`."""

    def cluster(self, inputs: ClusterInputs) -> Clustering:
        from lhmst_platform.clusters.global_descriptors import global_descriptors
        from lhmst_platform.iqmeans.estimator import IQMeans

        nodes = len(inputs.image_ids)
        labels, closeness = np.full(nodes, -1), np.zeros(nodes)
        vectors = global_descriptors(inputs) if nodes else np.empty((0, 1))
        if len(described := np.flatnonzero(vectors.any(axis=1))):
            vectors = vectors[described]
            model = IQMeans(random_state=0, **self.parameters(len(vectors), inputs.embeddings is not None))
            model.n_clusters = min(model.n_clusters, len(np.unique(vectors, axis=0)))
            labels[described] = model.fit_predict(vectors)
            closeness[described] = np.einsum("ij,ij->i", vectors, model.cluster_centers_[labels[described]])
        inputs.notices.append(f"{self.name} groups images by look, not by verified identity.")
        return clustering_from_labels(labels, inputs.graph, "look", closeness)


class IqMeans(_OfGlobalDescriptors):
    """A set number of clusters by look, not by verified identity.

    The iconic image is the member nearest to its cluster's centre.
    """

    name = "iq_means"

    class Options(Section):
        clusters: int = Field(0, ge=0, description="How many clusters. 0 takes the square root of the image count.")

    def parameters(self, images: int, embedded: bool) -> dict[str, Any]:
        return {"n_clusters": self.options.clusters or math.isqrt(images)}


class DynamicIqMeans(_OfGlobalDescriptors):
    """Clusters by look, not by verified identity, whose number it finds itself.

    The iconic image is the member nearest to its cluster's centre.
    """

    name = "dynamic_iq_means"

    class Options(Section):
        start: int = Field(0, ge=0, description="How many clusters to start from. 0 takes a third of the image count.")
        gap: float = Field(
            0,
            ge=0,
            description="Clusters nearer than so many standard deviations merge. 0 takes 4.5 with an embedder, else 4.",
        )
        tau: float = Field(0, ge=0, lt=1, description="A higher overlap threshold leaves fewer clusters. 0 takes 0.6.")

    def parameters(self, images: int, embedded: bool) -> dict[str, Any]:
        usual = min(math.ceil(images / _IMAGES_A_STARTING_CLUSTER), _MOST_STARTING_CLUSTERS)
        return {
            "n_clusters": self.options.start or usual,
            "dynamic": True,
            "gap": self.options.gap or (_GAP_OF_EMBEDDINGS if embedded else _GAP_OF_FEATURES),
            "tau": self.options.tau or 0.6,
            "max_share": _LARGEST_SHARE,
        }
