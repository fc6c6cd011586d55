"""Bringing the stored forest up to date with the edges."""

import numpy as np
import pyarrow as pa

from lhmst_platform.execution.run import Run
from lhmst_platform.graph.changes import Changes, SeenEdges, changes_since, seen_edges
from lhmst_platform.graph.components import component_leaders
from lhmst_platform.graph.growth import Grower
from lhmst_platform.graph.kruskal import minimum_forest, updated_forest
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.matching.stored_graph import load_graph
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.store import Table
from lhmst_platform.storage.tables import DENDROGRAM, FOREST, ID
from lhmst_platform.trees.strategies import LimitedHorizonMst
from lhmst_platform.trees.strategy import Priority

_SEEN = Table(
    "forest.seen",
    pa.schema({"image_a": ID, "image_b": ID, "cost": pa.float64(), "distance": pa.float64(), "in_forest": pa.bool_()}),
)


def write_forest(run: Run, growth_key: str, key: str) -> None:
    """A forest that was stored under the same `growth_key`, on any edges, is updated and not built again."""
    store, graph, strategy = run.store, load_graph(run.store), run.plugins.strategy(run.settings.trees.strategy)
    costs = strategy.checked_costs(graph)
    seen = store.read(_SEEN) if store.key(_SEEN.name) == growth_key else pa.Table.from_batches([], _SEEN.schema)
    changes = changes_since(SeenEdges(*(column(seen, name) for name in SeenEdges._fields)), graph, costs)
    touched = _in_touched_trees(graph, changes)
    if strategy.priority == Priority.PATH_COST:
        # A tree that depends on paths has no local repair, so each touched component grows again.
        rest = np.flatnonzero(touched[graph.a])
        grown = Grower(graph.with_edges(rest), strategy).forest().edges
        edges = np.append(changes.surviving[~touched[graph.a[changes.surviving]]], rest[grown[grown >= 0]])
    else:
        edges = updated_forest(graph, costs, changes) if len(seen) else minimum_forest(graph, costs)

    forest, dendrogram, roots = _rooted(graph.with_edges(np.sort(edges)))
    run.counters["forest_trees_updated"] += int(touched[roots].sum())
    with store.transaction():
        store.write(_SEEN, table_of(_SEEN.schema, **seen_edges(graph, costs, edges)._asdict()), growth_key)
        store.write(DENDROGRAM, dendrogram)
        store.write(FOREST, forest, key)


def _in_touched_trees(graph: MatchingGraph, changes: Changes) -> np.ndarray:
    """bool [n]: the node's tree has lost an edge, or has a new edge at one of its nodes."""
    leaders = component_leaders(len(graph.image_ids), graph.a[changes.surviving], graph.b[changes.surviving])
    touched = np.zeros(len(leaders), bool)
    for nodes in (changes.lost_ends, graph.a[changes.is_new], graph.b[changes.is_new]):
        touched[leaders[nodes]] = True
    return touched[leaders]


def _rooted(forest: MatchingGraph) -> tuple[pa.Table, pa.Table, np.ndarray]:
    """Rows of FOREST and DENDROGRAM, and the roots, from a graph with no cycle.

    Prim's algorithm finishes a single-link cluster before it leaves it, so its order is the dendrogram's.
    """
    nodes, parents, edges, _ = Grower(forest, LimitedHorizonMst()).forest()
    image_ids, is_root = forest.image_ids[nodes], parents < 0
    distances = np.append(forest.distance, np.nan)[edges]
    children = np.flatnonzero(~is_root)
    children = children[np.argsort(image_ids[children])]
    rows = table_of(
        FOREST.schema,
        tree_id=image_ids[is_root][np.cumsum(is_root)[children] - 1],
        parent_id=image_ids[parents[children]],
        child_id=image_ids[children],
        distance=distances[children],
    )
    positions, heights = np.arange(len(nodes), dtype=np.int32), pa.array(distances, mask=is_root)
    return rows, table_of(DENDROGRAM.schema, image_id=image_ids, position=positions, distance=heights), nodes[is_root]
