import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lhmst_platform.errors import PluginError
from lhmst_platform.graph.growth import Grower
from lhmst_platform.paper.city import simulate_city
from lhmst_platform.trees.strategies import STRATEGIES, LimitedHorizonMst, RandomOrder
from lhmst_platform.trees.strategy import TreeStrategy
from tests.trees.graphs import strips, tied_graph, wall_graph, weighted
from tests.trees.reference import Reference, parents_of

BY_NAME = {strategy.name: strategy for strategy in STRATEGIES}
SEEDS = st.integers(0, 10_000)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("lh_mst", {1: 0, 2: 1, 4: 2, 3: 1}),
        ("mst", {1: 0, 2: 1, 4: 2, 3: 1}),
        ("bft", {1: 0, 2: 0, 3: 1, 4: 2}),
        ("dft", {1: 0, 2: 1, 4: 2, 3: 4}),
        ("spt", {1: 0, 2: 0, 3: 1, 4: 2}),
    ],
)
def test_solved_by_hand(name, expected):
    graph = weighted(5, {(0, 1): 0.1, (0, 2): 0.25, (1, 2): 0.2, (1, 3): 0.4, (2, 4): 0.3, (3, 4): 0.5})
    assert parents_of(Grower(graph, BY_NAME[name]()).tree(0, 0.9)) == {0: None, **expected}


def test_the_horizon_ends_a_panorama():
    graph = strips([(3 * node, 3 * node + 10) for node in range(6)], [(node, node + 1) for node in range(5)])
    tree = Grower(graph, LimitedHorizonMst()).tree(0, 0.8)
    assert tree.nodes.tolist() == [0, 1, 2]
    assert tree.root_distances == pytest.approx([0, 0.3, 0.6])


def test_an_image_that_fails_through_one_parent_joins_through_another():
    graph = strips([(0, 20), (-1, 13), (7, 27), (10, 22)], [(0, 1), (0, 2), (1, 3), (2, 3)])
    graph = graph._replace(distance=np.array([0.1, 0.5, 0.2, 0.6]))
    grower = Grower(graph, LimitedHorizonMst())
    assert parents_of(grower.tree(0, 0.9))[3] == 1
    assert parents_of(grower.tree(0, 0.8))[3] == 2


@pytest.mark.parametrize("name", BY_NAME)
@settings(max_examples=15)
@given(seed=SEEDS, radius=st.sampled_from([0.6, 0.9, 0.99]), directed=st.booleans())
def test_trees_equal_the_reference(name, seed, radius, directed):
    graph = wall_graph(seed, 20)
    grower, reference = Grower(graph, BY_NAME[name](), directed), Reference(graph, directed)
    for root in (0, 7):
        tree, expected = grower.tree(root, radius), reference.tree(root, radius, name, grower.costs)
        assert list(parents_of(tree).items()) == list(expected.items())
        distances = reference.distances_from(root, expected)
        assert tree.root_distances == pytest.approx([distances[node] for node in expected], abs=1e-9)


@pytest.mark.parametrize("name", BY_NAME)
@settings(max_examples=8)
@given(seed=SEEDS)
def test_ties_are_broken_as_in_the_reference(name, seed):
    graph = tied_graph(seed, 20, 0.3)
    grower = Grower(graph, BY_NAME[name]())
    assert parents_of(grower.tree(4, 0.9)) == Reference(graph).tree(4, 0.9, name, grower.costs)


@pytest.mark.parametrize("weights", ["flat", "hinge"])
@settings(max_examples=20)
@given(seed=SEEDS, name=st.sampled_from(list(BY_NAME)))
def test_medoids_equal_the_reference(weights, seed, name):
    graph = wall_graph(seed, 20)
    grower = Grower(graph, BY_NAME[name]())
    tree = grower.tree(3, 0.9)
    expected = Reference(graph).medoid(parents_of(tree), 0.9, weights)
    assert grower.medoid(tree, 0.9, weights) == grower.medoid(tree, 0.9, weights, prune=False) == expected


@pytest.mark.parametrize("name", BY_NAME)
def test_pruning_keeps_the_medoid_of_large_trees(name):
    for graph in (simulate_city(3000).graph, wall_graph(1, 120, 0.15, length=0.7)):
        grower = Grower(graph, BY_NAME[name]())
        trees = [grower.tree(root, 0.95) for root in np.unique(graph.a)[:80:20]]
        assert max(len(tree.nodes) for tree in trees) > 80
        for tree, weights in zip(trees, ["flat", "hinge"] * 2, strict=True):
            assert grower.medoid(tree, 0.95, weights) == grower.medoid(tree, 0.95, weights, prune=False)


def test_the_medoid_of_copies_is_the_smallest():
    grower = Grower(weighted(9, {(node, node + 1): 0 for node in range(8)}), LimitedHorizonMst())
    assert grower.medoid(grower.tree(5, 0.9), 0.9, "flat") == 0


def test_the_weightings_can_disagree():
    intervals = [(0, 10), (1, 11), (7, 17), (7, 17), (8, 18)]
    grower = Grower(strips(intervals, [(0, 1), (1, 2), (2, 3), (3, 4)]), LimitedHorizonMst())
    assert [grower.medoid(grower.tree(0, 0.9), 0.9, weights) for weights in ("flat", "hinge")] == [2, 1]


def test_the_papers_update_keeps_old_edges_where_a_batch_would_not():
    root, old, new = 0, 1, 2
    before = weighted(3, {(root, old): 0.5})
    grower = Grower(weighted(3, {(root, old): 0.5, (root, new): 0.2, (old, new): 0.3}), LimitedHorizonMst())
    extended = grower.extended_tree(Grower(before, LimitedHorizonMst()).tree(root, 0.9), np.arange(3) == new, 0.9)
    assert parents_of(extended) == {root: None, old: root, new: root}
    assert parents_of(grower.tree(root, 0.9)) == {root: None, new: root, old: new}


@settings(max_examples=15)
@given(seed=SEEDS)
def test_the_papers_update_equals_the_reference(seed):
    graph, is_new = wall_graph(seed, 24), np.arange(24) % 2 == 1
    old_edges = np.flatnonzero(~is_new[graph.a] & ~is_new[graph.b])
    old = Grower(graph.with_edges(old_edges), LimitedHorizonMst()).tree(0, 0.9)
    old = old._replace(edges=np.append(old_edges, -1)[old.edges].astype(np.int32))
    expected = Reference(graph).tree(0, 0.9, "lh_mst", allowed=set(np.flatnonzero(is_new)), frozen=parents_of(old))
    assert parents_of(Grower(graph, LimitedHorizonMst()).extended_tree(old, is_new, 0.9)) == expected


def test_the_random_order_follows_the_seed_and_the_image_ids_alone():
    graph, kept = wall_graph(0, 20), np.arange(20) % 3 > 0
    costs = RandomOrder().checked_costs(graph)
    assert np.array_equal(RandomOrder().checked_costs(graph.with_images(kept)), costs[kept[graph.a] & kept[graph.b]])
    assert not np.array_equal(
        np.argsort(RandomOrder(RandomOrder.Options(seed=1)).checked_costs(graph)), np.argsort(costs)
    )


@pytest.mark.parametrize(
    ("costs", "cause"), [(lambda: [1.0, 2.0], "shape"), (lambda: [np.nan], "NaN"), (lambda: 1 / 0, "ZeroDivisionError")]
)
def test_wrong_costs_name_the_strategy(costs, cause):
    class Broken(TreeStrategy):
        name = "broken"

        def edge_costs(self, graph):
            return costs()

    with pytest.raises(PluginError, match=f"'broken'.*{cause}"):
        Grower(weighted(2, {(0, 1): 0.5}), Broken())
