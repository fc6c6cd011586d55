"""Dynamic IQ-means: finding the number of clusters, by purging those that overlap others.

Neighbours that no gap parts are first merged, again and again, into islands. That finds the components of a mixture,
but on data without gaps it runs on until one island has swallowed nearly all. Such an island goes back to the clusters
that it started from. Then one purge, which makes no chains, thins out the clusters as far as tau says.
"""

from typing import NamedTuple

import numpy as np

from lhmst_platform.iqmeans import tuning
from lhmst_platform.iqmeans.masses import Masses, group_rows, summarise
from lhmst_platform.iqmeans.shortlists import distances_to, nearby_centres
from lhmst_platform.iqmeans.solver import Effort, Solution, refine, solve
from lhmst_platform.iqmeans.threads import Parallel, spans
from lhmst_platform.iqmeans.vectorised import add_in_any_order
from lhmst_platform.numerics.kernels import kernel

_PUBLISHED_NEIGHBOURS = 8
_PAIRS_A_TASK = 256
_NORMALITY_SAMPLE = 16_384
_TINY = np.finfo(float).tiny


class Purging(NamedTuple):
    """The parameters of `IQMeans` with these names."""

    tau: float
    gap: float
    max_share: float


class Overlaps(NamedTuple):
    """Clusters, and how much each overlaps its neighbours. None of it depends on tau."""

    weights: np.ndarray
    neighbours: np.ndarray
    overlaps: np.ndarray
    summed: np.ndarray  # for each cluster: whether its overlaps add up, or only the largest counts

    def purge(self, tau: float) -> tuple[np.ndarray, np.ndarray]:
        """A cluster is kept while 1 / (1 + its overlap) >= tau."""
        return _purge(self, 1 / tau - 1)


def solve_dynamically(
    points: Masses, count: int, purging: Purging, effort: Effort, rng: np.random.Generator, parallel: Parallel
) -> tuple[Solution, Overlaps]:
    """Start from `count` clusters."""
    # The tests of a gap read weights as counts, so the average point must count at least once.
    counted = points._replace(
        **{name: getattr(points, name) / min(points.weights.mean(), 1) for name in ("weights", "scatters")}
    )
    a_round = effort._replace(passes=min(effort.passes, tuning.PASSES_A_ROUND), starts=1)
    start = solve(counted, count, a_round, rng, parallel)
    # Relocation would now give up small true clusters to cut large ones.
    effort, a_round = effort._replace(relocating=False), a_round._replace(relocating=False)
    islands = _merge_into_islands(counted, start, purging.gap, a_round, rng, parallel)
    overgrown = _overgrown(counted, start, islands, purging.max_share, rng)
    labels = np.where(overgrown[islands.labels], len(overgrown) + start.labels, islands.labels)
    used, labels = np.unique(labels, return_inverse=True)
    labels = labels.astype(np.int32)
    clusters = summarise(counted, labels, len(used), parallel)
    neighbours, gaps = _gaps(counted, labels, clusters, tuning.PURGE_NEIGHBOURS, rng, parallel)
    # Many distinct neighbours are no reason to purge a whole island, so only the overlaps of pieces add up.
    overlaps = Overlaps(
        clusters.weights, neighbours, np.exp(-((gaps / (2 * tuning.WIDENING)) ** 2)), used >= len(overgrown)
    )
    kept, heirs = overlaps.purge(purging.tau)
    final = refine(points, heirs[labels], int(kept.sum()), effort, rng, parallel)
    return final._replace(passes=islands.passes + final.passes), overlaps


def kept_as_published(clusters: Masses, tau: float, rng: np.random.Generator, parallel: Parallel) -> np.ndarray:
    """Which clusters the paper's rule keeps: inner products of weighted isotropic Gaussians, summed."""
    neighbours = nearby_centres(clusters.means, 1 + _PUBLISHED_NEIGHBOURS, rng, parallel)[:, 1:]
    dims = clusters.means.shape[1]
    variances = clusters.scatters / clusters.weights / dims
    variances = np.maximum(variances, 1e-3 * np.median(variances) + _TINY)
    both = variances[:, None] + variances[neighbours]
    logarithms = np.log(clusters.weights[neighbours] / clusters.weights[:, None])
    logarithms += dims / 2 * np.log(2 * variances[:, None] / both) - _ratio(
        distances_to(clusters.means, neighbours), 2 * both
    )
    return Overlaps(
        clusters.weights, neighbours, np.exp(logarithms.clip(max=100)), np.ones(len(neighbours), bool)
    ).purge(tau)[0]


def _merge_into_islands(
    points: Masses, start: Solution, gap: float, a_round: Effort, rng: np.random.Generator, parallel: Parallel
) -> Solution:
    labels, clusters, passes = start
    while True:
        neighbours, gaps = _gaps(points, labels, clusters, tuning.GAP_NEIGHBOURS, rng, parallel)
        kept, heirs = _purge(Overlaps(clusters.weights, neighbours, gap - gaps, np.zeros(len(gaps), bool)), 0)
        if kept.all():
            return Solution(labels, clusters, passes)
        labels, clusters, more = refine(points, heirs[labels], int(kept.sum()), a_round, rng, parallel)
        passes += more


def _overgrown(
    points: Masses, start: Solution, islands: Solution, max_share: float, rng: np.random.Generator
) -> np.ndarray:
    """Which islands are chains rather than clusters: many points and many starting clusters, in no one shape."""
    weights = islands.clusters.weights
    pieces = np.bincount(islands.labels, points.weights / start.clusters.weights[start.labels])
    overgrown = (weights > max_share * weights.sum()) & (pieces > tuning.MOST_PIECES)
    for island in np.flatnonzero(overgrown):
        rows = np.flatnonzero(islands.labels == island)
        sample = points.take(rng.choice(rows, min(len(rows), _NORMALITY_SAMPLE), replace=False))
        overgrown[island] = not _looks_gaussian(sample)
    return overgrown


def _looks_gaussian(sample: Masses) -> bool:
    """By Mardia's multivariate skewness on the first principal axes, and the kurtosis along each."""
    shares = sample.weights / sample.weights.sum()
    centred = sample.means - shares @ sample.means
    variances, axes = np.linalg.eigh(centred.T @ (shares[:, None] * centred))
    main = np.flatnonzero(variances > 1e-12 * variances[-1])[-tuning.NORMALITY_DIMS :]
    white, dims, count = centred @ axes[:, main] / np.sqrt(variances[main]), len(main), 1 / (shares @ shares)
    moments = (shares[:, None] * white).T @ (white[:, :, None] * white[:, None]).reshape(len(white), -1)
    skewness, excess = np.square(moments).sum(), np.abs(shares @ white**4 - 3).max()
    # For a Gaussian, count * skewness / 6 is chi-squared, and a kurtosis has the variance 24 / count.
    freedom = dims * (dims + 1) * (dims + 2) / 6
    return bool(
        skewness <= 6 * (freedom + 4 * np.sqrt(2 * freedom)) / count + tuning.MOST_SKEWNESS * dims
        and excess <= 4 * np.sqrt(24 / count) + tuning.MOST_KURTOSIS
    )


def _gaps(
    points: Masses, labels: np.ndarray, clusters: Masses, length: int, rng: np.random.Generator, parallel: Parallel
) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's neighbours, and how many standard deviations away they are on the line through the two centres.

    That suits any dimension. The halves of one Gaussian are 2.7 apart, and those of a uniform slab 3.5.
    """
    count, dims = clusters.means.shape
    neighbours = nearby_centres(clusters.means, 1 + length, rng, parallel)[:, 1:]
    if count == 1:
        return neighbours, np.empty((1, 0))
    own = np.broadcast_to(np.arange(count)[:, None], neighbours.shape)
    pairs, places = np.unique([own * count + neighbours, neighbours * np.int64(count) + own], return_inverse=True)
    (near, far), along = np.divmod(pairs, count), np.empty(len(pairs))
    rows, offsets = group_rows(labels, count)

    def measure(span: slice) -> None:
        axes = clusters.means[far[span]] - clusters.means[near[span]]
        axes /= np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), np.finfo(axes.dtype).tiny)
        _scatter_along(points.means, points.weights, rows, offsets, clusters.means, near[span], axes, along[span])

    parallel(measure, spans(len(pairs), _PAIRS_A_TASK))
    inside_cells = np.bincount(labels, points.scatters, count)  # its direction is unknown
    scatters = (along + inside_cells[near] / dims)[places].reshape(2, *neighbours.shape).sum(axis=0)
    freedom = np.maximum(clusters.weights[own] + clusters.weights[neighbours] - 2, 0)
    variances = _pooled(scatters, freedom)
    # The means of few points lie apart by chance alone, and in many dimensions by far.
    whole, inverse = clusters.scatters + inside_cells, 1 / clusters.weights
    chance = _pooled(whole[own] + whole[neighbours], freedom) * (inverse[own] + inverse[neighbours])
    distances = distances_to(clusters.means, neighbours)
    lengths = _ratio(np.maximum(distances - tuning.CHANCE * chance, 0), np.sqrt(distances))
    return neighbours, _ratio(lengths, np.sqrt(variances.clip(min=0))).clip(max=1e3)


def _ratio(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """0 / 0 is 0."""
    with np.errstate(over="ignore"):
        return numerators / np.maximum(denominators, _TINY)


def _pooled(scatters: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    typical = scatters.sum() / max(freedom.sum(), 1)
    return (scatters + tuning.VARIANCE_PRIOR * typical) / (freedom + tuning.VARIANCE_PRIOR)


def _purge(clusters: Overlaps, limit: float) -> tuple[np.ndarray, np.ndarray]:
    """Going down by population, purge each cluster whose overlap with those kept so far passes the limit.

    It gives which are kept, and for each cluster the one that takes its points, by its place among those.
    """
    weights, neighbours, overlaps, summed = clusters
    kept, heirs = np.zeros(len(weights), bool), np.arange(len(weights))
    _keep_in_order(np.argsort(-weights, kind="stable"), neighbours.copy(), overlaps, float(limit), summed, kept, heirs)
    return kept, (np.cumsum(kept, dtype=np.int32) - 1)[heirs]


@kernel
def _keep_in_order(
    order: np.ndarray,
    neighbours: np.ndarray,
    overlaps: np.ndarray,
    limit: float,
    summed: np.ndarray,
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
        if (total if summed[cluster] else largest) > limit:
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
            row, position = rows[place], means.dtype.type(0)
            for axis in range(vectors.shape[1]):
                position = add_in_any_order(position, (vectors[row, axis] - means[cluster, axis]) * axes[pair, axis])
            scatter += weights[row] * position * position
        scatters[pair] = scatter
