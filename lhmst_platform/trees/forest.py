"""Bringing the stored forest up to date with the edges."""

import numpy as np
import pyarrow as pa

from lhmst_platform.matching.graph import MatchingGraph, load_graph
from lhmst_platform.run import Run
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.store import Table
from lhmst_platform.storage.tables import FOREST, ID
from lhmst_platform.trees.growth import Grower
from lhmst_platform.trees.kruskal import minimum_forest, updated_forest
from lhmst_platform.trees.strategies import LimitedHorizonMst
from lhmst_platform.trees.strategy import Priority, TreeStrategy
from lhmst_platform.trees.tables import DENDROGRAM

# Every edge that the forest was made from. A tree edge has the id of its tree, and any other has -1.
_SEEN = Table("forest.seen", pa.schema({"digest": pa.uint64(), "tree_id": ID}))


def write_forest(run: Run, strategy: TreeStrategy, key: str) -> None:
    store, graph = run.store, load_graph(run.store)
    costs = strategy.checked_costs(graph)
    digests = graph.edge_digests(costs, graph.distance)
    seen = store.read(_SEEN) if store.key(_SEEN.name) == strategy.key else pa.Table.from_batches([], _SEEN.schema)
    old_tree_ids = column(seen, "tree_id")
    before = places_in(column(seen, "digest"), digests)
    is_new = before < 0
    tree_ids = np.append(old_tree_ids, -1)[before]
    surviving = np.flatnonzero(tree_ids >= 0)

    is_lost = old_tree_ids >= 0
    is_lost[before[surviving]] = False
    at_new_edge = np.zeros(len(graph.image_ids), bool)
    at_new_edge[graph.a[is_new]] = at_new_edge[graph.b[is_new]] = True
    met = surviving[at_new_edge[graph.a[surviving]] | at_new_edge[graph.b[surviving]]]
    untouched = surviving[~np.isin(tree_ids[surviving], np.concatenate([old_tree_ids[is_lost], tree_ids[met]]))]

    if strategy.priority == Priority.PATH_COST:
        edges = _regrown_around(graph, strategy, untouched)
    elif len(surviving):
        edges = updated_forest(graph, costs, surviving, is_lost.any(), is_new)
    else:
        edges = minimum_forest(graph, costs)

    edges = np.sort(edges)
    forest, dendrogram, roots = _rooted(graph.with_edges(edges))
    tree_ids = np.full(len(costs), -1)
    tree_ids[edges] = roots
    run.counters["forest_trees_updated"] += len(np.unique(roots)) - len(np.unique(tree_ids[untouched]))
    with store.transaction():
        store.write(_SEEN, table_of(_SEEN.schema, digest=digests, tree_id=tree_ids), strategy.key)
        store.write(DENDROGRAM, dendrogram)
        store.write(FOREST, forest, key)


def places_in(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted value stands among the known ones, or -1. Neither array repeats a value."""
    places = np.full(len(wanted), -1)
    _, in_known, in_wanted = np.intersect1d(known, wanted, assume_unique=True, return_indices=True)
    places[in_wanted] = in_known
    return places


def _regrown_around(graph: MatchingGraph, strategy: TreeStrategy, untouched: np.ndarray) -> np.ndarray:
    """A tree that depends on paths has no local repair, so the components outside the untouched trees grow again."""
    settled = np.zeros(len(graph.image_ids), bool)
    settled[graph.a[untouched]] = settled[graph.b[untouched]] = True
    rest = np.flatnonzero(~settled[graph.a])
    grown = Grower(graph.with_edges(rest), strategy).forest().edges
    return np.concatenate([untouched, rest[grown[grown >= 0]]])


def _rooted(forest: MatchingGraph) -> tuple[pa.Table, pa.Table, np.ndarray]:
    """Rows of FOREST and DENDROGRAM, and each edge's tree id, from a graph with no cycle.

    Prim's algorithm finishes a single-link cluster before it leaves it, so its order is the dendrogram's.
    """
    nodes, parents, edges, _ = Grower(forest, LimitedHorizonMst()).forest()
    image_ids, is_root = forest.image_ids[nodes], parents < 0
    tree_ids = image_ids[is_root][np.cumsum(is_root) - 1]
    distances = np.append(forest.distance, np.nan)[edges]
    children = np.flatnonzero(~is_root)
    children = children[np.argsort(image_ids[children])]
    rows = table_of(
        FOREST.schema,
        tree_id=tree_ids[children],
        parent_id=image_ids[parents[children]],
        child_id=image_ids[children],
        distance=distances[children],
    )
    heights = pa.array(distances, mask=is_root)
    dendrogram = table_of(
        DENDROGRAM.schema, image_id=image_ids, position=np.arange(len(nodes), dtype=np.int32), distance=heights
    )
    return rows, dendrogram, tree_ids[children[np.argsort(edges[children])]]
