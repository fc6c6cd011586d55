"""What has changed in a graph since its forest was made."""

from typing import NamedTuple

import numpy as np

from lhmst_platform.kernels import kernel
from lhmst_platform.matching.graph import MatchingGraph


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
    bereft: np.ndarray  # the nodes that have lost an edge of the forest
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
    ends = np.append(seen.image_a[lost], seen.image_b[lost])
    nodes = graph.nodes_of(ends)
    is_live = np.append(graph.image_ids, -1)[nodes] == ends
    return Changes(places[places >= 0], nodes[is_live], is_new)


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
    old = new = tree_edge = 0
    while old < len(seen.cost) and new < len(costs):
        image_a, image_b = image_ids[a[new]], image_ids[b[new]]
        if image_a == seen.image_a[old] and image_b == seen.image_b[old]:
            if costs[new] == seen.cost[old] and distances[new] == seen.distance[old]:
                is_new[new] = False
                if seen.in_forest[old]:
                    places[tree_edge] = new
            new += 1
        elif image_a < seen.image_a[old] or (image_a == seen.image_a[old] and image_b < seen.image_b[old]):
            new += 1
            continue
        tree_edge += seen.in_forest[old]
        old += 1
