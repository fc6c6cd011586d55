import numpy as np
import pytest

from lhmst_platform.errors import InputError
from lhmst_platform.graph.iconoid_shift import NO_SEARCH, find_iconoids
from lhmst_platform.graph.steps import Step, Stepper
from lhmst_platform.paper.comparison import compare_strategies
from lhmst_platform.paper.experiments import SPLITS, Setup, Split, compare, initial_images, update_online
from lhmst_platform.paper.measures import THRESHOLDS, Measures, best_ranks, edit_distances, measure
from lhmst_platform.paper.reproduction import reproduce_on_city, reproduce_on_project
from lhmst_platform.settings.schema import TreeSettings
from lhmst_platform.trees.strategies import STRATEGIES, LimitedHorizonMst, Mst
from tests.trees.graphs import store_graph, strips, wall_graph, weighted


def setup_on(graph):
    return Setup(graph, graph.image_ids[::10].tolist(), TreeSettings(), threads=2)


def test_the_edit_distance_counts_half_of_each_differing_edge_from_its_distance_on():
    edits = edit_distances(np.array([0.1, 0.3, 0.62, 0.2]), np.array([0, 2, 3]), np.array([0, 1, 3]))
    by_threshold = dict(zip(THRESHOLDS, edits, strict=True))
    assert [by_threshold[threshold] for threshold in (0.25, 0.3, 0.6, 0.65, 1)] == [0, 0.5, 0.5, 1, 1]


def test_the_measures_solved_by_hand():
    graph = strips([(0, 10), (2, 12), (3, 13), (50, 60), (51, 61)], [(0, 1), (1, 2), (3, 4)])
    stepper = Stepper(graph, Mst(), TreeSettings())
    ranks = best_ranks(stepper, find_iconoids(stepper, [100]))
    assert ranks == {110: 0, 120: 1, 100: 2}

    supports = {100: [100, 110], 110: [110, 100, 120], 120: [120], 130: [130, 140]}
    steps = {root: Step(np.array(members), None, None, root) for root, members in supports.items()}
    search = NO_SEARCH._replace(iconoids={100: 100, 110: 120, 120: 110, 130: 130, 140: 130}, steps=steps)
    assert measure(search, ranks) == Measures(4, 1, 2, 1, 2, mean_rank=1.5, mean_support=2, images_explored=5)


def test_only_one_way_retrieval_makes_the_lh_forest_differ_from_the_minimum():
    graph = wall_graph(0, 60)
    both_ways = graph._replace(a_found_b=graph.a >= 0, b_found_a=graph.a >= 0)
    assert compare(setup_on(both_ways), [LimitedHorizonMst()])["lh_mst"].edit_distances[-1] == 0
    results = compare(setup_on(graph), [strategy() for strategy in STRATEGIES])
    assert results["mst"].edit_distances[-1] == 0
    assert 0 < results["lh_mst"].edit_distances[-1] < results["random"].edit_distances[-1]


def test_splits_keep_the_seeds_and_scenario_2_holds_back_the_medoids():
    setup = setup_on(weighted(1000, {}))._replace(seeds=[100, 110])
    medoids = setup.graph.image_ids[1:50]
    first, second = (initial_images(setup, Split(scenario, 70), 0, medoids) for scenario in (1, 2))
    assert 700 <= first.sum() <= 702 and first[2:50].any()
    assert second[:2].all() and not second[2:50].any()
    assert not np.array_equal(first, initial_images(setup, Split(1, 70), 1, medoids))


def test_only_the_exact_update_always_finds_the_offline_medoids():
    offline, *rows = update_online(setup_on(wall_graph(3, 100, 0.4, length=8)))
    assert [(row.update, row.split) for row in rows] == [
        *(("paper", split) for split in SPLITS),
        *(("none", split) for split in SPLITS[:3]),
        ("exact", SPLITS[0]),
    ]
    assert rows[-1].repeats == offline.repeats * 3
    agreeing = {(row.update, row.split): sum(repeat.medoids_agreeing for repeat in row.repeats) for row in rows}
    assert agreeing["none", Split(1, 50)] < agreeing["paper", Split(1, 50)] < agreeing["exact", Split(1, 90)]


@pytest.mark.parametrize("graph", [wall_graph(0, 40), weighted(0, {}), weighted(2, {})], ids=["wall", "empty", "apart"])
def test_the_comparison_has_every_measure_for_every_strategy(make_run, graph):
    metrics = compare_strategies(store_graph(make_run(), graph))
    values = {(row["clusterer"], row["name"]): row["value"] for row in metrics.to_pylist()}
    for strategy in STRATEGIES:
        row = Measures(*(values[f"iconoid_shift/{strategy.name}", name] for name in Measures._fields))
        assert row.medoids == row.medoids_agreeing + row.medoids_other + row.medoids_unmatched
        assert (row.medoids > 0) == (len(graph.a) > 0)
        assert values[f"single_link/{strategy.name}", "edit_distance_at_0.90"] <= len(graph.image_ids)


def test_the_reproduction_writes_the_figure_and_both_tables(tmp_path):
    tables, figure = reproduce_on_city(tmp_path / "new" / "folder", images=1000)
    assert figure.read_bytes().startswith(b"\x89PNG")
    text = tables.read_text("utf-8")
    assert text.startswith("# Simulated city: 1,000 images")
    assert all(f"| {row} |" in text for row in ("`spt`", "paper | S2 50/50", "none | S1 70/30", "exact | S1 90/10"))


def test_the_reproduction_refuses_what_it_cannot_do(make_run, tmp_path):
    with pytest.raises(InputError, match="1,000 to 2,000,000 images"):
        reproduce_on_city(tmp_path, images=10**9)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot hold the results"):
        reproduce_on_city(tmp_path / "file", images=1000)
    with pytest.raises(InputError, match="too few of these photos match"):
        reproduce_on_project(store_graph(make_run(), weighted(3, {})), tmp_path)
