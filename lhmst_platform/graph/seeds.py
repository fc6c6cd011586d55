"""The seeds of Iconoid Shift: density peaks, or collisions of min-hash sketches."""

import numpy as np

from lhmst_platform.graph.components import component_leaders
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.numerics.arrays import distinct, ranks_within

_STEPS = 2**20  # overlaps are whole numbers of these steps, so their sums are exact


def density_peaks(graph: MatchingGraph, edges: np.ndarray, most: int) -> np.ndarray:
    """Nodes whose summed overlap over these edges beats each neighbour's: the `most` densest of each component.

    Ties go to the smaller id, so each component has at least one. A peak is usually a step or two from an iconoid.
    """
    a, b, nodes = graph.a[edges], graph.b[edges], len(graph.image_ids)
    overlap = np.rint((1 - graph.distance[edges]) * _STEPS)
    density = np.bincount(a, overlap, nodes) + np.bincount(b, overlap, nodes)
    a_wins = density[a] >= density[b]
    is_peak = np.zeros(nodes, bool)
    is_peak[np.where(a_wins, a, b)] = True
    is_peak[np.where(a_wins, b, a)] = False
    peaks = np.flatnonzero(is_peak)
    components = component_leaders(nodes, a, b)[peaks]
    order = np.lexsort((-density[peaks], components))
    return peaks[order[ranks_within(components[order]) < most]]


def colliding_seeds(graph: MatchingGraph, sketches: np.ndarray) -> np.ndarray:
    """The smallest node of each group that is linked by collisions. A collision counts where an edge verifies it."""
    of_a = sketches[graph.a]
    collisions = np.flatnonzero(((of_a == sketches[graph.b]) & (of_a >= 0)).any(axis=1))
    a, b = graph.a[collisions], graph.b[collisions]
    return distinct(component_leaders(len(graph.image_ids), a, b)[a])
