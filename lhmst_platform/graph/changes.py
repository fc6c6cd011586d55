"""What has changed in a graph since its forest was made."""

from typing import NamedTuple

import numpy as np

from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.numerics.arrays import positions
from lhmst_platform.numerics.kernels import kernel


class SeenEdges(NamedTuple):
    """All that a forest depends on, for each edge that it was made from, in the graph's order."""

    image_a: np.ndarray
    image_b: np.ndarray
    cost: np.ndarray
    distance: np.ndarray
    in_forest: np.ndarray


class Changes(NamedTuple):
    """An edge whose cost or distance has changed is lost, and new."""

    surviving: np.ndarray  # the edges of the graph that were in the forest
    lost_ends: np.ndarray  # the nodes that have lost an edge of the forest
    is_new: np.ndarray  # bool [m]


def seen_edges(graph: MatchingGraph, costs: np.ndarray, forest: np.ndarray) -> SeenEdges:
    in_forest = np.zeros(len(costs), bool)
    in_forest[forest] = True
    return SeenEdges(graph.image_ids[graph.a], graph.image_ids[graph.b], costs, graph.distance, in_forest)


def changes_since(seen: SeenEdges, graph: MatchingGraph, costs: np.ndarray) -> Changes:
    old_forest = np.flatnonzero(seen.in_forest)
    places, is_new = np.full(len(old_forest), -1), np.ones(len(costs), bool)
    _merge(seen, graph.image_ids, graph.a, graph.b, costs, graph.distance, places, is_new)
    lost = old_forest[places < 0]
    ends = positions(graph.image_ids, np.append(seen.image_a[lost], seen.image_b[lost]))
    return Changes(places[places >= 0], ends[ends >= 0], is_new)


@kernel
def _merge(
    seen: SeenEdges,
    image_ids: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    costs: np.ndarray,
    distances: np.ndarray,
    places: np.ndarray,
    is_new: np.ndarray,
) -> None:
    """One pass over the two sorted lists of edges. `places` gets the place that each edge of the forest has now."""
    old_a, old_b, old_costs, old_distances, in_forest = seen
    new, one, tree_edge = np.uint64(0), np.uint64(1), 0  # unsigned indices spare the test for a negative one
    for old in range(len(old_costs)):
        while new < len(costs):
            image_a, image_b = image_ids[np.uint32(a[new])], image_ids[np.uint32(b[new])]
            if image_a == old_a[old] and image_b == old_b[old]:
                if costs[new] == old_costs[old] and distances[new] == old_distances[old]:
                    is_new[new] = False
                    if in_forest[old]:
                        places[tree_edge] = new
                new += one
                break
            if image_a > old_a[old] or (image_a == old_a[old] and image_b > old_b[old]):
                break
            new += one
        tree_edge += in_forest[old]
