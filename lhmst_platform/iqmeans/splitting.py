"""The start: split the points in a few levels, giving each part clusters in proportion to its scatter."""

import math

import numpy as np

from lhmst_platform.iqmeans.masses import Masses, group_rows
from lhmst_platform.iqmeans.search import search_all
from lhmst_platform.iqmeans.threads import Parallel, joined, serially, spans

_MOST_PARTS = 128
_SAMPLE_A_PART = 256
_INNER_ITERATIONS = 8  # on a sample, so they cost little
_LEAF_ITERATIONS = 2  # the passes that follow do the same work better


def split(points: Masses, rows: np.ndarray, count: int, rng: np.random.Generator, parallel: Parallel) -> np.ndarray:
    """Labels under `count` for `rows`, which are at least as many. Duplicates can leave some labels unused."""
    if count == 1 or count == len(rows):
        return np.arange(len(rows), dtype=np.int32) % count
    levels = math.ceil(math.log(count) / math.log(_MOST_PARTS))
    part_count = round(count ** (1 / levels))
    sample = rng.choice(rows, min(len(rows), _SAMPLE_A_PART * part_count), replace=False)
    # The least keys are a draw by weight, without replacement.
    seeds = sample[np.argpartition(rng.exponential(size=len(sample)) / points.weights[sample], part_count)[:part_count]]
    iterations = _LEAF_ITERATIONS if levels == 1 else _INNER_ITERATIONS
    centres = lloyd(points, np.sort(sample), points.means[seeds], iterations)[0].means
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


def lloyd(points: Masses, rows: np.ndarray, centres: np.ndarray, iterations: int) -> tuple[Masses, np.ndarray]:
    """Plain k-means for a few centres: the clusters, and the labels of `rows`. An empty cluster keeps its centre."""
    for _ in range(iterations):
        labels, _ = search_all(points.means, rows, centres)
        clusters = Masses.empty(*centres.shape)
        clusters.absorb(points, rows, labels)
        np.copyto(clusters.means, centres, where=clusters.weights[:, None] == 0)
        centres = clusters.means
    return clusters, labels


def _share_out(total: int, claims: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Whole quotas near the proportions of `claims`: at least one for a part with points, and at most one a point."""
    quotas = np.minimum(sizes, 1)
    while left := total - quotas.sum():
        open_claims = np.where(quotas < sizes, claims + np.finfo(np.float32).tiny, 0)
        extra = np.floor(left * (open_claims / open_claims.sum())).astype(np.int64)
        if not extra.any():
            extra[np.argsort(-open_claims / np.maximum(quotas, 1), kind="stable")[:left]] = 1
        quotas = np.minimum(quotas + extra, sizes)
    return quotas
