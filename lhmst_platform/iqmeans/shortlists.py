"""Each centre's nearest centres, which are the only ones that its points are compared with."""

import math

import numpy as np

from lhmst_platform.iqmeans import tuning
from lhmst_platform.iqmeans.masses import Masses, group_rows
from lhmst_platform.iqmeans.nearest import squared_distances
from lhmst_platform.iqmeans.starts import split
from lhmst_platform.iqmeans.threads import Parallel, spans

_REGIONS_A_TASK = 16


def nearby_centres(centres: np.ndarray, length: int, rng: np.random.Generator, parallel: Parallel) -> np.ndarray:
    """int32 [k, min(length, k)]. A list starts with the centre itself, and goes on by rising distance.

    Centres are grouped into regions, and a region's lists come from the pool of centres around its mean. That
    costs a 64th of comparing all pairs, and the lists are exact when the pool holds every centre.
    """
    count = len(centres)
    length = min(length, count)
    pool_size = min(count, tuning.POOL_A_PLACE * length)
    region_count = math.ceil(count / tuning.REGION_SIZE)
    regions = split(Masses.of_vectors(centres), np.arange(count, dtype=np.int32), region_count, rng, parallel)
    rows, offsets = group_rows(regions, region_count)
    members = [region for region in np.split(rows, offsets[1:-1]) if len(region)]
    shortlists = np.empty((count, length), np.int32)
    shortlists[:, 0] = np.arange(count)

    def fill(span: slice) -> None:
        origins = np.stack([centres[region].mean(axis=0) for region in members[span]])
        pools = _least(squared_distances(origins, centres), pool_size)
        for region, pool in zip(members[span], pools, strict=True):
            around = centres[pool]
            for block in spans(len(region), 4 * tuning.REGION_SIZE):
                scores = squared_distances(centres[region[block]], around)
                scores[region[block, None] == pool] = np.inf
                nearest = _least(scores, length - 1)
                order = np.take_along_axis(scores, nearest, axis=1).argsort(axis=1)
                shortlists[region[block], 1:] = pool[np.take_along_axis(nearest, order, axis=1)]

    parallel(fill, spans(len(members), _REGIONS_A_TASK))
    return shortlists


def distances_to(centres: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """The exact squared distance from each centre to each of its `neighbours`, which are [k, m]."""
    distances = np.empty(neighbours.shape)
    for place, column in enumerate(neighbours.T):
        steps = centres[column] - centres
        distances[:, place] = np.einsum("ij,ij->i", steps, steps)
    return distances


def _least(scores: np.ndarray, count: int) -> np.ndarray:
    return np.argpartition(scores, count - 1, axis=1)[:, :count]
