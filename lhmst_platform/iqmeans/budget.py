"""How a memory budget is shared out."""

import math
from typing import NamedTuple

from lhmst_platform.errors import InputError

_BYTES_A_POINT = 112  # beside its mean: weight, scatter, slot, label and the temporaries of a pass
_BYTES_A_CLUSTER = 1024  # beside six copies of its centre and two of its list
_WORKSPACE_SHARE = 0.1  # for the threads' blocks
_BUFFER_SHARE = 0.3
_FEWEST_POINTS_A_CLUSTER = 4
_CELLS_A_CLUSTER = 64  # more cells cost more time than they save distortion
_SMALLEST_DEFAULT_SIDE = 512


class Budget(NamedTuple):
    """Counts of points. Either all the vectors are held, or a buffer of them beside the cells."""

    vectors: int
    buffer: int
    largest_side: int
    default_side: int


def plan(memory_mb: float, dims: int, clusters: int, shortlist: int) -> Budget:
    a_point = 4 * dims + _BYTES_A_POINT
    a_cluster = 24 * dims + 8 * min(shortlist, clusters) + _BYTES_A_CLUSTER
    points = int(memory_mb * 2**20 * (1 - _WORKSPACE_SHARE) - clusters * a_cluster) // a_point
    if points < _FEWEST_POINTS_A_CLUSTER * clusters:
        needed = clusters * (a_cluster + _FEWEST_POINTS_A_CLUSTER * a_point) / (1 - _WORKSPACE_SHARE) / 2**20
        raise InputError(
            f"{clusters:,} clusters in {dims} dimensions need memory_mb={math.ceil(needed)} or more, not {memory_mb}."
        )
    buffer = int(points * _BUFFER_SHARE)
    largest_side = math.isqrt(points - buffer)
    wanted_side = max(_SMALLEST_DEFAULT_SIDE, math.isqrt(_CELLS_A_CLUSTER * clusters))
    return Budget(points, buffer, largest_side, min(wanted_side, largest_side))
