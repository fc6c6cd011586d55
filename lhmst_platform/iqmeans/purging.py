"""Dynamic IQ-means: going down by population, a cluster is purged when it overlaps those kept too much.

Overlaps are relative to a cluster's overlap with itself, and it is kept when 1 / (1 + overlap) >= tau.
"""

import numpy as np

from lhmst_platform.iqmeans.masses import Masses, group_rows
from lhmst_platform.iqmeans.shortlists import distances_to, nearby_centres
from lhmst_platform.iqmeans.solver import Effort, Solution, refine, solve
from lhmst_platform.iqmeans.threads import Parallel, spans
from lhmst_platform.iqmeans.vectorised import add_in_any_order
from lhmst_platform.numerics.kernels import kernel

_NEIGHBOURS = 8
_PASSES_A_ROUND = 4
_PAIRS_A_TASK = 256
_CHANCE = 1.5  # k-means picks its members, so its means lie this much further apart than those of random samples
_PRIOR = 2  # a small cluster's variance is pooled with this many typical points
# The halves of one Gaussian are 2.7 of their own standard deviations apart, and those of a uniform slab 3.5.
# Widening the clusters this much puts the border, at tau = 0.6, at 4.5.
_WIDENING = 3.5
_TINY = 1e-35


def solve_dynamically(
    points: Masses, count: int, tau: float, effort: Effort, rng: np.random.Generator, parallel: Parallel
) -> Solution:
    """Start from `count` clusters, and alternate purges and passes until nothing overlaps."""
    a_round = effort._replace(passes=min(effort.passes, _PASSES_A_ROUND))
    labels, clusters, passes = solve(points, count, a_round, rng, parallel)
    # Relocation would now give up small true clusters to cut large ones, whose halves the next purge joins again.
    effort, a_round = effort._replace(relocating=False), a_round._replace(relocating=False)
    while len(clusters.means) > 1:
        neighbours = nearby_centres(clusters.means, 1 + _NEIGHBOURS, rng, parallel)[:, 1:]
        overlaps = _overlaps_between_centres(points, labels, clusters, neighbours, parallel)
        kept, heirs = _purge(clusters.weights, neighbours, overlaps, tau, summed=False)
        if kept.all():
            break
        labels = (np.cumsum(kept, dtype=np.int32) - 1)[heirs][labels]
        labels, clusters, more = refine(points, labels, int(kept.sum()), a_round, rng, parallel)
        passes += more
    labels, clusters, more = refine(points, labels, len(clusters.means), effort, rng, parallel)
    return Solution(labels, clusters, passes + more)


def kept_as_published(clusters: Masses, tau: float, rng: np.random.Generator, parallel: Parallel) -> np.ndarray:
    """Which clusters the paper's rule keeps: inner products of weighted isotropic Gaussians, summed."""
    neighbours = nearby_centres(clusters.means, 1 + _NEIGHBOURS, rng, parallel)[:, 1:]
    dims = clusters.means.shape[1]
    variances = clusters.scatters / clusters.weights / dims
    variances = np.maximum(variances, 1e-3 * variances.mean() + _TINY)
    both = variances[:, None] + variances[neighbours]
    logarithms = np.log(clusters.weights[neighbours] / clusters.weights[:, None])
    logarithms += dims / 2 * np.log(2 * variances[:, None] / both) - distances_to(clusters.means, neighbours) / both / 2
    return _purge(clusters.weights, neighbours, np.exp(logarithms.clip(max=100)), tau, summed=True)[0]


def _overlaps_between_centres(
    points: Masses, labels: np.ndarray, clusters: Masses, neighbours: np.ndarray, parallel: Parallel
) -> np.ndarray:
    """The overlap of each pair as two Gaussians on the line through their centres, which suits any dimension."""
    count, dims = clusters.means.shape
    own = np.broadcast_to(np.arange(count)[:, None], neighbours.shape)
    pairs, places = np.unique([own * count + neighbours, neighbours * np.int64(count) + own], return_inverse=True)
    (near, far), along = np.divmod(pairs, count), np.empty(len(pairs))
    rows, offsets = group_rows(labels, count)

    def measure(span: slice) -> None:
        axes = clusters.means[far[span]] - clusters.means[near[span]]
        axes /= np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), _TINY)
        _scatter_along(points.means, points.weights, rows, offsets, clusters.means, near[span], axes, along[span])

    parallel(measure, spans(len(pairs), _PAIRS_A_TASK))
    inside_cells = np.bincount(labels, points.scatters, count)  # its direction is unknown
    scatters = (along + inside_cells[near] / dims)[places].reshape(2, *neighbours.shape).sum(axis=0)
    freedom = clusters.weights[own] + clusters.weights[neighbours] - 2
    variances = _pooled(scatters, freedom)
    # The means of few points lie apart by chance alone, and in many dimensions by far.
    whole, inverse = clusters.scatters + inside_cells, 1 / clusters.weights
    chance = _pooled(whole[own] + whole[neighbours], freedom) * (inverse[own] + inverse[neighbours])
    distances = distances_to(clusters.means, neighbours)
    gaps = np.maximum(distances - _CHANCE * chance, 0) ** 2 / (distances + _TINY)
    return np.exp(-gaps / (4 * _WIDENING**2 * variances + _TINY))


def _pooled(scatters: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    return (scatters + _PRIOR * scatters.sum() / max(freedom.sum(), 1)) / (freedom + _PRIOR)


def _purge(
    weights: np.ndarray, neighbours: np.ndarray, overlaps: np.ndarray, tau: float, summed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Which clusters are kept, and for each cluster the kept one that takes its points."""
    kept, heirs = np.zeros(len(weights), bool), np.arange(len(weights))
    _keep_in_order(np.argsort(-weights, kind="stable"), neighbours.copy(), overlaps, 1 / tau - 1, summed, kept, heirs)
    return kept, heirs


@kernel
def _keep_in_order(
    order: np.ndarray,
    neighbours: np.ndarray,
    overlaps: np.ndarray,
    limit: float,
    summed: bool,
    kept: np.ndarray,
    heirs: np.ndarray,
) -> None:
    for cluster in order:
        total, largest, heir = 0.0, 0.0, cluster
        for place in range(neighbours.shape[1]):
            if kept[neighbours[cluster, place]]:
                total += overlaps[cluster, place]
                if overlaps[cluster, place] > largest:
                    largest, heir = overlaps[cluster, place], neighbours[cluster, place]
        if (total if summed else largest) > limit:
            heirs[cluster] = heir
        else:
            kept[cluster] = True


@kernel
def _scatter_along(
    vectors: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    offsets: np.ndarray,
    means: np.ndarray,
    clusters: np.ndarray,
    axes: np.ndarray,
    scatters: np.ndarray,
) -> None:
    for pair in range(len(clusters)):
        cluster, scatter = clusters[pair], 0.0
        for place in range(offsets[cluster], offsets[cluster + 1]):
            row, position = rows[place], np.float32(0)
            for axis in range(vectors.shape[1]):
                position = add_in_any_order(position, (vectors[row, axis] - means[cluster, axis]) * axes[pair, axis])
            scatter += weights[row] * position * position
        scatters[pair] = scatter
