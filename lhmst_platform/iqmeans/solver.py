"""The default algorithm. It works on weighted points, which are the vectors themselves or the cells of a grid."""

from typing import NamedTuple

import numpy as np

from lhmst_platform.iqmeans import tuning
from lhmst_platform.iqmeans.masses import Masses, summarise
from lhmst_platform.iqmeans.moves import move_points
from lhmst_platform.iqmeans.relocation import relocate
from lhmst_platform.iqmeans.shortlists import nearby_centres
from lhmst_platform.iqmeans.starts import first_labels
from lhmst_platform.iqmeans.threads import Parallel

_UNEVEN_WEIGHTS = 1e3


class Effort(NamedTuple):
    passes: int
    shortlist: int
    tolerance: float  # a pass that saves less than this share of the scatter is the last
    init: str | np.ndarray
    starts: int
    relocating: bool = True


class Solution(NamedTuple):
    labels: np.ndarray  # for each point
    clusters: Masses  # none is empty
    passes: int


def usual_passes(points: int) -> int:
    return min(max(tuning.CHEAP_VISITS // points, tuning.FEWEST_PASSES), tuning.MOST_PASSES)


def usual_starts(points: Masses, count: int) -> int:
    """With few clusters, one start can end some percent from the best. With many, their luck evens out."""
    affordable = tuning.CHEAP_VALUES // points.means.size
    return max(min(affordable, tuning.CLUSTERS_OF_ALL_STARTS // count, tuning.MOST_STARTS), 1)


def solve(points: Masses, count: int, effort: Effort, rng: np.random.Generator, parallel: Parallel) -> Solution:
    """`count` clusters, or as many as there are distinct points."""
    if isinstance(effort.init, np.ndarray):  # each cluster stays the heir of the centre that it was given
        effort = effort._replace(starts=1, relocating=False)
    else:
        count = min(count, len(points.means))
    starts = (first_labels(points, count, effort.init, rng, parallel) for _ in range(effort.starts))
    solutions = (refine(points, labels, count, effort, rng, parallel) for labels in starts)
    return min(solutions, key=lambda solution: solution.clusters.scatters.sum())


def refine(
    points: Masses, labels: np.ndarray, count: int, effort: Effort, rng: np.random.Generator, parallel: Parallel
) -> Solution:
    clusters = summarise(points, labels, count, parallel)
    shortlists = np.arange(count, dtype=np.int32)[:, None]
    passes, settled = 0, False
    # When a far or a heavy point leaves a running mean, it takes that mean's digits along.
    drifting = points.means.dtype == np.float64 or points.weights.max() > _UNEVEN_WEIGHTS * points.weights.min()
    relocate(points, labels, clusters, shortlists, parallel)
    while passes < effort.passes:
        if settled or _time_to_look_around(passes):
            relocated = passes and effort.relocating and relocate(points, labels, clusters, shortlists, parallel)
            if settled and not relocated:
                break
            shortlists = nearby_centres(clusters.means, effort.shortlist, rng, parallel)
        saved = move_points(points, labels, clusters, shortlists, parallel)
        clusters = summarise(points, labels, count, parallel) if drifting else clusters
        settled = saved <= effort.tolerance * clusters.scatters.sum()
        passes += 1
    used = clusters.weights > 0
    return Solution((np.cumsum(used, dtype=np.int32) - 1)[labels], clusters.take(used), passes)


def _time_to_look_around(passes: int) -> bool:
    """Centres move less and less, so their lists are renewed before the passes 0, 2, 4, 8, 16 and so on."""
    return passes != 1 and passes & (passes - 1) == 0
