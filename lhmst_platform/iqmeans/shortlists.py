"""Each centre's nearest centres, which are the only ones that its points are compared with."""

import math

import numpy as np

from lhmst_platform.iqmeans.masses import Masses, group_rows
from lhmst_platform.iqmeans.splitting import split
from lhmst_platform.iqmeans.threads import Parallel, spans

_POOL_A_PLACE = 10  # a region's centres choose their lists from a pool this many times as long
_REGION_SIZE = 64
_REGIONS_A_TASK = 16


def nearby_centres(centres: np.ndarray, length: int, rng: np.random.Generator, parallel: Parallel) -> np.ndarray:
    """int32 [k, min(length, k)]. A list starts with the centre itself, and goes on by rising distance.

    Centres are grouped into regions, and a region's lists come from the pool of centres around its mean. That
    costs a 64th of comparing all pairs, and the lists are exact when the pool holds every centre.
    """
    count = len(centres)
    length = min(length, count)
    pool_size = min(count, _POOL_A_PLACE * length)
    region_count = math.ceil(count / _REGION_SIZE)
    regions = split(Masses.of_vectors(centres), np.arange(count, dtype=np.int32), region_count, rng, parallel)
    rows, offsets = group_rows(regions, region_count)
    members = [region for region in np.split(rows, offsets[1:-1]) if len(region)]
    centred = centres - centres.mean(axis=0)
    half_norms = _half_norms(centred)
    shortlists = np.empty((count, length), np.int32)
    shortlists[:, 0] = np.arange(count)

    def fill(span: slice) -> None:
        origins = np.stack([centred[region].mean(axis=0) for region in members[span]])
        pools = _least(half_norms - origins @ centred.T, pool_size)
        for region, origin, pool in zip(members[span], origins, pools, strict=True):
            around = centred[pool] - origin
            for block in spans(len(region), 4 * _REGION_SIZE):
                scores = _half_norms(around) - (centred[region[block]] - origin) @ around.T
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
        distances[:, place] = 2 * _half_norms(centres[column] - centres)
    return distances


def _half_norms(vectors: np.ndarray) -> np.ndarray:
    return 0.5 * np.einsum("ij,ij->i", vectors, vectors)


def _least(scores: np.ndarray, count: int) -> np.ndarray:
    return np.argpartition(scores, count - 1, axis=1)[:, :count]
