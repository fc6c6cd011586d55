"""The default algorithm. It works on weighted points, which are the vectors themselves or the cells of a grid."""

from typing import NamedTuple

import numpy as np

from lhmst_platform.iqmeans.masses import Masses, summarise
from lhmst_platform.iqmeans.moves import move_points
from lhmst_platform.iqmeans.relocation import relocate
from lhmst_platform.iqmeans.shortlists import nearby_centres
from lhmst_platform.iqmeans.splitting import split
from lhmst_platform.iqmeans.threads import Parallel

_SETTLED = 1e-4  # a pass that saves less than this share of the scatter is the last
_FEWEST_PASSES, _MOST_PASSES = 6, 64
_CHEAP_VISITS = 2_000_000  # of points by passes


class Effort(NamedTuple):
    passes: int
    shortlist: int
    relocating: bool = True


class Solution(NamedTuple):
    labels: np.ndarray  # for each point
    clusters: Masses  # none is empty
    passes: int


def usual_passes(points: int) -> int:
    """Few for a large input, where later passes gain under half a percent, and more where they cost nothing."""
    return min(max(_CHEAP_VISITS // points, _FEWEST_PASSES), _MOST_PASSES)


def solve(points: Masses, count: int, effort: Effort, rng: np.random.Generator, parallel: Parallel) -> Solution:
    """`count` clusters, or as many as there are distinct points."""
    count = min(count, len(points.means))
    labels = split(points, np.arange(len(points.means), dtype=np.int32), count, rng, parallel)
    return refine(points, labels, count, effort, rng, parallel)


def refine(
    points: Masses, labels: np.ndarray, count: int, effort: Effort, rng: np.random.Generator, parallel: Parallel
) -> Solution:
    clusters = summarise(points, labels, count, parallel)
    shortlists = np.arange(count, dtype=np.int32)[:, None]
    passes, settled = 0, False
    relocate(points, labels, clusters, shortlists, parallel)
    while passes < effort.passes:
        if settled or _time_to_look_around(passes):
            relocated = passes and effort.relocating and relocate(points, labels, clusters, shortlists, parallel)
            if settled and not relocated:
                break
            shortlists = nearby_centres(clusters.means, effort.shortlist, rng, parallel)
        settled = move_points(points, labels, clusters, shortlists, parallel) <= _SETTLED * clusters.scatters.sum()
        passes += 1
    used = clusters.weights > 0
    return Solution((np.cumsum(used, dtype=np.int32) - 1)[labels], clusters.take(used), passes)


def _time_to_look_around(passes: int) -> bool:
    """Centres move less and less, so their lists are renewed before the passes 0, 2, 4, 8, 16 and so on."""
    return passes != 1 and passes & (passes - 1) == 0
