"""The minimum spanning forest (Kruskal, 1956) and its exact update. A forest is an array of edge indices here."""

import numpy as np

from lhmst_platform.graph.changes import Changes
from lhmst_platform.graph.components import join
from lhmst_platform.graph.growth import edge_order
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.numerics.kernels import kernel

_LIGHT_SHARE = 1 / 24  # of the edges, which are sorted first. It trades two sorts' sizes, and changes no result.
_QUANTILE_SAMPLE = 4096


def minimum_forest(graph: MatchingGraph, costs: np.ndarray) -> np.ndarray:
    """The forest of a graph from nothing, with ties broken as `edge_order` does."""
    return _reconnected(graph, costs, _singletons(graph), np.zeros(len(costs), bool))


def updated_forest(graph: MatchingGraph, costs: np.ndarray, changes: Changes) -> np.ndarray:
    """The same as `minimum_forest`, from the forest before the changes.

    Removals come first. They leave every surviving tree edge minimal, so only the fragments need reconnecting, and by
    old edges alone. After that no other old edge can enter, so the touched trees and the new edges decide the rest.
    """
    forest, lost_ends, is_new = changes
    leaders = _singletons(graph)
    _joined(graph, forest, leaders)
    if len(lost_ends):
        forest = np.concatenate([forest, _reconnected(graph, costs, leaders, is_new)])
    new = np.flatnonzero(is_new)
    if not len(new):
        return forest
    touched = np.zeros(len(leaders), bool)
    touched[leaders[graph.a[new]]] = touched[leaders[graph.b[new]]] = True
    is_open = touched[leaders[graph.a[forest]]]
    rivals = np.sort(np.concatenate([forest[is_open], new]))
    return np.concatenate([forest[~is_open], _joined(graph, _ordered(graph, costs, rivals), _singletons(graph))])


def _reconnected(graph: MatchingGraph, costs: np.ndarray, leaders: np.ndarray, barred: np.ndarray) -> np.ndarray:
    """The lightest edges that join the fragments which `leaders` name.

    Only edges between fragments are sorted. The lightest few go first, and leave few of the others between fragments.
    """
    light = np.quantile(costs[:: len(costs) // _QUANTILE_SAMPLE + 1], _LIGHT_SHARE) if len(costs) else 0.0
    found = np.empty(len(costs), np.int64)
    bands = []
    for limit in (light, np.inf):
        count = _find_crossing(graph.a, graph.b, costs, limit, barred, leaders, found)
        bands.append(_joined(graph, _ordered(graph, costs, found[:count]), leaders))
    return np.concatenate(bands)


def _singletons(graph: MatchingGraph) -> np.ndarray:
    return np.arange(len(graph.image_ids), dtype=np.int32)


def _ordered(graph: MatchingGraph, costs: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return edges[edge_order(costs[edges], graph.distance[edges])]


def _joined(graph: MatchingGraph, edges: np.ndarray, leaders: np.ndarray) -> np.ndarray:
    """Those of the edges, taken in order, that join two fragments."""
    return edges[join(leaders, graph.a[edges], graph.b[edges])]


@kernel
def _find_crossing(
    a: np.ndarray,
    b: np.ndarray,
    costs: np.ndarray,
    limit: float,
    barred: np.ndarray,
    leaders: np.ndarray,
    found: np.ndarray,
) -> int:
    count = 0
    for edge in range(len(a)):
        # Unsigned indices spare the test for a negative one.
        if costs[edge] <= limit and leaders[np.uint32(a[edge])] != leaders[np.uint32(b[edge])] and not barred[edge]:
            found[count] = edge
            count += 1
    return count
