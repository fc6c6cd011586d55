"""Moves that no point can make: give up the cluster that costs least to merge, and cut another one in two."""

import numpy as np

from lhmst_platform.iqmeans import tuning
from lhmst_platform.iqmeans.masses import Masses, group_rows
from lhmst_platform.iqmeans.search import search_all
from lhmst_platform.iqmeans.shortlists import distances_to
from lhmst_platform.iqmeans.starts import lloyd
from lhmst_platform.iqmeans.threads import Parallel


def relocate(points: Masses, labels: np.ndarray, clusters: Masses, shortlists: np.ndarray, parallel: Parallel) -> float:
    """Change `labels` and `clusters` in place where that lowers the scatter, and return the scatter saved.

    Empty clusters cost nothing to give up. They stay empty only when all the points of each cluster are equal.
    """
    total = 0.0
    while True:
        saved = _relocate_some(points, labels, clusters, shortlists[:, 1 : 1 + tuning.MERGE_PARTNERS], parallel)
        total += saved
        if saved <= (tuning.WORTH_ANOTHER_ROUND * max(clusters.scatters.sum(), 0) if clusters.weights.all() else 0):
            return total


def _relocate_some(
    points: Masses, labels: np.ndarray, clusters: Masses, neighbours: np.ndarray, parallel: Parallel
) -> float:
    costs, partners = _merge_costs(clusters, neighbours)
    trials = max(tuning.FEWEST_CUTS, len(costs) // tuning.CLUSTERS_A_CUT, np.count_nonzero(clusters.weights == 0))
    widest = np.argsort(-clusters.scatters, kind="stable")[:trials]
    widest = widest[(clusters.scatters[widest] > costs.min()) & (clusters.weights[widest] > 0)]
    if not len(widest):
        return 0
    rows, offsets = group_rows(labels, len(costs))

    def members(cluster: int) -> np.ndarray:
        return rows[offsets[cluster] : offsets[cluster + 1]]

    cuts = parallel(lambda cluster: _cut(points, members(cluster), clusters.means[cluster]), widest)
    gains = clusters.scatters[widest] - [halves.scatters.sum() for halves, _ in cuts]
    touched = np.zeros(len(costs), bool)
    donors = iter(np.argsort(costs, kind="stable"))
    saved = 0.0
    for trial in np.argsort(-gains, kind="stable"):
        cluster, (halves, sides) = widest[trial], cuts[trial]
        if touched[cluster] or not halves.weights.all():
            continue
        touched[cluster] = True
        donor = next((donor for donor in donors if not touched[donor] and not touched[partners[donor]]), None)
        if donor is None or costs[donor] >= gains[trial]:
            break
        partner = partners[donor]
        touched[[donor, partner]] = True
        if clusters.weights[donor]:
            clusters.absorb(clusters, np.array([donor], np.int32), np.array([partner], np.int32))
            clusters.scatters[partner] += clusters.scatters[donor]
            labels[members(donor)] = partner
        labels[members(cluster)[sides == 1]] = donor
        for whole, half in zip(clusters, halves, strict=True):
            whole[[cluster, donor]] = half
        saved += gains[trial] - costs[donor]
    return saved


def _merge_costs(clusters: Masses, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least scatter that merging each cluster with one of its neighbours would add, and that neighbour."""
    own = np.arange(len(neighbours))
    weights, others = clusters.weights[:, None], clusters.weights[neighbours]
    added = distances_to(clusters.means, neighbours) * (weights / np.where(others > 0, weights + others, 1) * others)
    alone = np.where(weights == 0, 0, np.inf)
    costs = np.hstack([alone, np.where(others > 0, added, np.inf)])
    best = costs.argmin(axis=1)
    return costs[own, best], np.column_stack([own, neighbours])[own, best]


def _cut(points: Masses, rows: np.ndarray, mean: np.ndarray) -> tuple[Masses, np.ndarray]:
    """Two halves, from a first cut through the mean that faces the farthest point."""
    farthest = points.means[rows[search_all(points.means, rows, mean[None])[1].argmax()]]
    return lloyd(points, rows, np.stack([2 * mean - farthest, farthest]), tuning.CUT_ITERATIONS)
