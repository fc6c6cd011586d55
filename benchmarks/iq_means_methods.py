"""The k-means methods that are compared, and the one measure of them all."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import faiss
import numpy as np
from superkmeans import SuperKMeans

from lhmst_platform import IQMeans

Method = Callable[[np.ndarray, int], np.ndarray]  # from vectors and k to centres


class Result(NamedTuple):
    seconds: float
    distortion: float
    clusters: int


def by_faiss(vectors: np.ndarray, clusters: int) -> np.ndarray:
    every_vector = {"min_points_per_centroid": 1, "max_points_per_centroid": len(vectors)}
    kmeans = faiss.Kmeans(vectors.shape[1], clusters, niter=10, **every_vector)
    kmeans.train(vectors)
    return kmeans.centroids


def by_superkmeans(vectors: np.ndarray, clusters: int, **options: Any) -> np.ndarray:
    every_vector = {"max_points_per_cluster": len(vectors)}
    return SuperKMeans(clusters, vectors.shape[1], hierarchical=True, **every_vector, **options).train(vectors)


def by_iq_means(vectors: np.ndarray, clusters: int, **options: Any) -> np.ndarray:
    return IQMeans(clusters, random_state=0, **options).fit(vectors).cluster_centers_


OURS = {
    "IQMeans": partial(by_iq_means),
    "IQMeans, fastest": partial(by_iq_means, max_iter=1, shortlist=32),
    "IQMeans, grid": partial(by_iq_means, algorithm="grid"),
    "IQMeans, published": partial(by_iq_means, algorithm="published"),
}


def warm_up(vectors: np.ndarray) -> None:
    """So that no timed run compiles."""
    for method in OURS.values():
        method(vectors[:2000], 200, dynamic=True)


def distortion(vectors: np.ndarray, centres: np.ndarray) -> float:
    """The mean squared distance to the nearest centre, by faiss' exact search."""
    return float(faiss.knn(vectors, np.ascontiguousarray(centres, np.float32), 1)[0].mean(dtype=np.float64))


def measure(
    method: Method, vectors: np.ndarray, clusters: int, scored: int, clock: Callable[[], float] = time.perf_counter
) -> Result:
    """The time covers everything from vectors to centres. The distortion is that of the first `scored` vectors."""
    start = clock()
    centres = method(vectors, clusters)
    return Result(clock() - start, distortion(vectors[:scored], centres), len(centres))
