"""The first clusters: by hierarchical splitting, or around centres that are drawn or given."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lhmst_platform.iqmeans import tuning
from lhmst_platform.iqmeans.masses import Masses, group_rows
from lhmst_platform.iqmeans.nearest import nearest_centres, squared_distances
from lhmst_platform.iqmeans.search import search_all, settle
from lhmst_platform.iqmeans.threads import Parallel, joined, serially, spans


def first_labels(
    points: Masses, count: int, init: str | np.ndarray, rng: np.random.Generator, parallel: Parallel
) -> np.ndarray:
    rows = np.arange(len(points.means), dtype=np.int32)
    if isinstance(init, np.ndarray):
        return nearest_centres(points.means, init, parallel)[0]
    if init == "split":
        return split(points, rows, count, rng, parallel)
    seeds = _drawn(points, rows, count, rng) if init == "random" else _spread_out(points, count, rng)
    return nearest_centres(points.means, points.means[seeds], parallel)[0]


def split(points: Masses, rows: np.ndarray, count: int, rng: np.random.Generator, parallel: Parallel) -> np.ndarray:
    """Labels under `count` for `rows`, which are at least as many. Duplicates can leave some labels unused.

    It splits in a few levels, and gives each part clusters in proportion to its scatter.
    """
    if count == 1 or count == len(rows):
        return np.arange(len(rows), dtype=np.int32) % count
    levels = math.ceil(math.log(count) / math.log(tuning.MOST_PARTS))
    part_count = round(count ** (1 / levels))
    size = tuning.SAMPLE_A_PART * part_count
    sample = rows if len(rows) <= size else np.sort(rng.choice(rows, size, replace=False))
    iterations = tuning.LEAF_ITERATIONS if levels == 1 else tuning.INNER_ITERATIONS
    seeds = points.means[_drawn(points, sample, part_count, rng)]
    centres, labels = settle(points.means, points.weights, sample, seeds, iterations)
    if levels == 1 and sample is rows:
        return labels
    found = parallel(lambda span: search_all(points.means, rows[span], centres), spans(len(rows)))
    labels, distances = joined(found)
    if levels == 1:
        return labels

    places, offsets = group_rows(labels, part_count)
    sizes = np.diff(offsets)
    if sizes.max() == len(rows):
        return labels
    quotas = _share_out(count, np.bincount(labels, distances * points.weights[rows], part_count), sizes)
    firsts, generators = np.cumsum(quotas) - quotas, rng.spawn(part_count)

    def split_part(part: int) -> None:
        inside = places[offsets[part] : offsets[part + 1]]
        labels[inside] = firsts[part] + split(points, rows[inside], quotas[part], generators[part], serially)

    parallel(split_part, np.flatnonzero(sizes))
    return labels


def search_exactly(points: np.ndarray, rows: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`search_all` without its rounding."""
    return nearest_centres(points[rows], centres, serially)


def lloyd(
    points: Masses, rows: np.ndarray, centres: np.ndarray, iterations: int, search: Callable[..., Any] = search_all
) -> tuple[Masses, np.ndarray]:
    """Plain k-means for a few centres: the clusters, and the labels of `rows`. An empty cluster keeps its centre."""
    for _ in range(iterations):
        labels, _ = search(points.means, rows, centres)
        clusters = Masses.empty(len(centres), centres.shape[1], centres.dtype)
        clusters.absorb(points, rows, labels)
        np.copyto(clusters.means, centres, where=clusters.weights[:, None] == 0)
        centres = clusters.means
    return clusters, labels


def _drawn(points: Masses, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A draw by weight, without replacement."""
    return rows[np.argpartition(rng.exponential(size=len(rows)) / points.weights[rows], count - 1)[:count]]


def _spread_out(points: Masses, count: int, rng: np.random.Generator) -> np.ndarray:
    """The seeding of k-means++: each point is drawn by its squared distance to those before it. O(n * count * d)."""
    seeds, chances, least = np.empty(count, np.intp), points.weights, np.full(len(points.means), np.inf)
    for place in range(count):
        seeds[place] = rng.choice(len(chances), p=chances / chances.sum())
        np.minimum(least, squared_distances(points.means[seeds[place], None], points.means)[0], out=least)
        chances = least * points.weights if least.any() else points.weights
    return seeds


def _share_out(total: int, claims: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Whole quotas near the proportions of `claims`: at least one for a part with points, and at most one a point."""
    quotas = np.minimum(sizes, 1)
    while left := total - quotas.sum():
        open_claims = np.where(quotas < sizes, claims + np.finfo(float).tiny, 0)
        extra = np.floor(left * (open_claims / open_claims.sum())).astype(np.int64)
        if not extra.any():
            extra[np.argsort(-open_claims / np.maximum(quotas, 1), kind="stable")[:left]] = 1
        quotas = np.minimum(quotas + extra, sizes)
    return quotas
