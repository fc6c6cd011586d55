"""Data sets as people bring them to k-means: mixed scales, offsets, outliers and heavy tails.

Four are real and come with scikit-learn. The others are simulated.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.cluster import KMeans

from lhmst_platform import IQMeans


class Problem(NamedTuple):
    name: str
    vectors: np.ndarray
    clusters: int


class Outcome(NamedTuple):
    wrong: int  # rows whose predicted centre is farther than the nearest
    score_error: float  # relative to the distortion by brute force
    distortion: float  # against that of scikit-learn's KMeans


def varied_problems(count: int, seed: int) -> Iterator[Problem]:
    """The simulated ones have `count` rows, or a fifth as many where they are wide."""
    rng = np.random.default_rng(seed)

    def blobs(dims: int, groups: int, spread: float = 5, rows: int = count) -> np.ndarray:
        return spread * rng.normal(size=(groups, dims))[rng.integers(groups, size=rows)] + rng.normal(size=(rows, dims))

    def spoiled(vectors: np.ndarray, value: float, cells: int) -> np.ndarray:
        vectors.flat[rng.choice(vectors.size, cells, replace=False)] = value
        return vectors

    cities = np.array([[48.8566, 2.3522], [-33.8688, 151.2093]])[rng.integers(2, size=count)]
    seconds = 1_700_000_000 + 20 * blobs(1, 40, 100)
    yield Problem("wine", datasets.load_wine().data, 3)
    yield Problem("breast cancer", datasets.load_breast_cancer().data, 20)
    yield Problem("digits", datasets.load_digits().data, 10)
    yield Problem("pixels of a photo", rng.choice(datasets.load_sample_image("china.jpg").reshape(-1, 3), count), 64)
    yield Problem("timestamps in seconds", seconds, 40)
    yield Problem("timestamps in int64 nanoseconds", (seconds * 1e9).astype(np.int64), 100)
    yield Problem("timestamps, a third of them 0", spoiled(seconds.copy(), 0, count // 3), 41)
    yield Problem("GPS points of two cities", cities + 1e-3 * blobs(2, 60), 100)
    yield Problem("the same in float32", (cities + 1e-3 * blobs(2, 60)).astype(np.float32), 300)
    yield Problem("one cell of 9,999,999", spoiled(blobs(8, 30), 9_999_999, 1), 31)
    yield Problem("20 cells of -9,999", spoiled(blobs(16, 30), -9999, 20), 60)
    yield Problem("one cell of 1e37, in float32", spoiled(blobs(8, 30), 1e37, 1).astype(np.float32), 31)
    yield Problem("scales from 1e-6 to 1e6", blobs(12, 30) * np.geomspace(1e-6, 1e6, 12), 50)
    yield Problem("all values near 1e-30", 1e-30 * blobs(5, 20), 20)
    yield Problem("two groups 1e9 apart", blobs(24, 20) + 1e9 * rng.integers(2, size=(count, 1)), 40)
    yield Problem("Cauchy", rng.standard_cauchy((count, 4)), 50)
    yield Problem("log-normal", rng.lognormal(0, 2, (count, 20)), 200)
    yield Problem("sparse counts", rng.poisson(rng.gamma(0.1, 1, (30, 200))[rng.integers(30, size=count)]), 30)
    yield Problem("768 dimensions, offset by 10,000", (blobs(768, 40, 0.3, count // 5) + 1e4).astype(np.float32), 40)
    yield Problem("1,536 dimensions, an outlier", spoiled(blobs(1536, 25, 0.2, count // 5), 1e6, 1), 26)


def judge(problem: Problem, seed: int) -> Outcome:
    """By coordinate differences in float64. KMeans gets the vectors in float64, which is its better case."""
    model, exact = IQMeans(problem.clusters, random_state=seed).fit(problem.vectors), problem.vectors.astype(np.float64)
    distances = cdist(exact, model.cluster_centers_, "sqeuclidean")
    least = distances.min(axis=1)
    chosen = distances[np.arange(len(exact)), model.predict(problem.vectors)]
    theirs = KMeans(problem.clusters, random_state=seed).fit(exact).cluster_centers_
    return Outcome(
        int(np.count_nonzero(chosen > least * (1 + 1e-12))),
        abs(model.score(problem.vectors) / least.sum() + 1),
        least.sum() / cdist(exact, theirs, "sqeuclidean").min(axis=1).sum(),
    )
