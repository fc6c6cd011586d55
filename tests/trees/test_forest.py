import duckdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from lhmst_platform.clusters.stage import update_clusters
from lhmst_platform.graph.changes import changes_since, seen_edges
from lhmst_platform.graph.growth import Grower
from lhmst_platform.graph.kruskal import minimum_forest, updated_forest
from lhmst_platform.storage.tables import DENDROGRAM, FOREST, clustering_table
from lhmst_platform.trees.stage import update_forest
from lhmst_platform.trees.strategies import STRATEGIES, LimitedHorizonMst
from tests.trees.graphs import history, store_graph, tied_graph, wall_graph, weighted
from tests.trees.reference import Reference

NAMES = [strategy.name for strategy in STRATEGIES]
SEEDS = st.integers(0, 10_000)


def sparse(graph, values):
    return csr_array((values, (graph.a, graph.b)), shape=(len(graph.image_ids),) * 2)


def scipy_forest(graph):
    """scipy reads a weight of 0 as no edge and breaks ties its own way, so it gets ranks from 1."""
    order = np.lexsort((graph.b, graph.a, graph.distance))
    return sorted(order[minimum_spanning_tree(sparse(graph, np.argsort(order) + 1.0)).data.astype(int) - 1])


@settings(max_examples=60)
@given(seed=SEEDS, nodes=st.integers(1, 70))
def test_kruskal_and_the_growth_loop_equal_scipy(seed, nodes):
    graph = tied_graph(seed, nodes)
    grown = Grower(graph, LimitedHorizonMst()).forest().edges
    assert sorted(minimum_forest(graph, graph.distance)) == sorted(grown[grown >= 0]) == scipy_forest(graph)


@settings(max_examples=80)
@given(seed=SEEDS, added=st.sampled_from([0, 0.03, 0.5]), removed=st.sampled_from([0, 0.03, 0.5]))
def test_the_update_equals_scipy(seed, added, removed):
    graph = tied_graph(seed, 40, 0.2)
    is_new, is_gone = np.random.default_rng(seed).random((2, len(graph.a))) < [[added], [removed]]
    before, after = graph.with_edges(~is_new), graph.with_edges(~is_gone)
    changes = changes_since(seen_edges(before, before.distance, scipy_forest(before)), after, after.distance)
    assert np.array_equal(changes.is_new, is_new[~is_gone])
    forest = updated_forest(after, after.distance, changes)
    assert sorted(forest) == scipy_forest(after)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("make_graph", [tied_graph, wall_graph])
def test_every_batch_leaves_the_references_forest(make_run, name, make_graph):
    for graph in history(make_graph(NAMES.index(name), 30, 0.2), seed=len(name), batches=8):
        run = store_graph(make_run(trees={"strategy": name}), graph)
        update_forest(run)
        ids, reference, expected = graph.image_ids, Reference(graph), {}
        costs = run.plugins.strategy(name).edge_costs(graph)
        for root in range(len(ids)):
            if root not in expected:
                tree = reference.tree(root, np.inf, name, costs)
                expected |= {node: (root, parent) for node, parent in tree.items()}
        assert [tuple(row.values()) for row in run.store.read(FOREST).to_pylist()] == [
            (ids[root], ids[parent], ids[node], graph.distance[reference.neighbours[node][parent]])
            for node, (root, parent) in sorted(expected.items())
            if parent is not None
        ]


@pytest.mark.parametrize("name", ["lh_mst", "bft"])
def test_only_touched_trees_are_updated(make_run, name):
    edges = {(0, 1): 0.1, (2, 3): 0.1, (3, 4): 0.2, (5, 6): 0.3}
    counts = []
    for distances in (edges, edges, edges | {(2, 4): 0.0}, {(0, 1): 0.1, (2, 3): 0.1, (5, 6): 0.3}):
        run = store_graph(make_run(trees={"strategy": name}), weighted(7, distances))
        update_forest(run)
        counts.append(run.counters["forest_trees_updated"])
    assert counts == [3, 0, 1, 1]


@pytest.mark.parametrize("threshold", [0, 0.25, 0.6, 1])
@pytest.mark.parametrize("seed", [2, 3])
def test_single_link_and_the_dendrogram_give_the_components_under_a_threshold(make_run, seed, threshold):
    graph = tied_graph(seed, 50, 0.08)
    run = make_run(clusters={"use": ["single_link"]}, options={"single_link": {"threshold": threshold}})
    update_forest(store_graph(run, graph))
    update_clusters(run)
    close = graph.with_edges(graph.distance <= threshold)
    labels = connected_components(sparse(close, np.ones(len(close.a))), directed=False)[1]
    expected = sorted(graph.image_ids[labels == label].tolist() for label in np.flatnonzero(np.bincount(labels) > 1))

    with duckdb.connect() as database:
        database.register("members", run.store.read(clustering_table("single_link")))
        database.register("dendrogram", run.store.read(DENDROGRAM))
        grouped = "SELECT list(image_id ORDER BY image_id) FROM {} GROUP BY cluster HAVING count(*) > 1 ORDER BY 1"
        number = "sum((distance IS NULL OR distance > ?)::INT) OVER (ORDER BY position)"
        cut = f"(SELECT *, {number} AS cluster FROM dendrogram)"
        from_clusterer = database.execute(grouped.format("(SELECT *, iconic_image_id AS cluster FROM members)"))
        assert [members for (members,) in from_clusterer.fetchall()] == expected
        assert [members for (members,) in database.execute(grouped.format(cut), [threshold]).fetchall()] == expected


def test_a_single_link_tree_hangs_from_the_best_connected_member(make_run):
    distances = {(0, 1): 0.1, (1, 2): 0.1, (2, 3): 0.1, (2, 4): 0.1, (4, 5): 0.95}
    run = store_graph(make_run(clusters={"use": ["single_link"]}), weighted(6, distances))
    update_forest(run)
    update_clusters(run)
    rows = run.store.read(clustering_table("single_link")).to_pydict()
    assert rows["iconic_image_id"] == [120] * 5
    assert rows["parent_id"] == [110, 120, None, 120, 120]
