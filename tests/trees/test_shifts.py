import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lhmst_platform.clusters.stage import update_clusters
from lhmst_platform.graph.iconoid_shift import NO_SEARCH, find_iconoids, shift_path
from lhmst_platform.graph.seeds import density_peaks
from lhmst_platform.graph.steps import Stepper
from lhmst_platform.settings.schema import TreeSettings
from lhmst_platform.storage.tables import clustering_table
from lhmst_platform.trees import stored_search
from lhmst_platform.trees.stage import load_shifts, update_forest, update_shifts
from lhmst_platform.trees.strategies import STRATEGIES, LimitedHorizonMst
from tests.trees.graphs import history, store_graph, strips, wall_graph, weighted
from tests.trees.reference import Reference

SEEDS = st.integers(0, 10_000)


def shifts_of(run):
    update_shifts(run)
    return load_shifts(run.store)


def stepper_on(graph, **chosen):
    return Stepper(graph, LimitedHorizonMst(), TreeSettings(**chosen))


def plain(search):
    steps = {root: (step.members.tolist(), step.parents.tolist(), step.medoid) for root, step in search.steps.items()}
    return search.iconoids, steps


def supports(shifts):
    return {key: shifts.image_id[shifts.iconoid_id == key].tolist() for key in set(shifts.iconoid_id.tolist())}


def test_a_seed_climbs_to_the_popular_view():
    starts = [0, 4, 8, 11, 12, 13, 14]
    graph = strips([(start, start + 10) for start in starts], [(node, node + 1) for node in range(6)])
    search = find_iconoids(stepper_on(graph, radius=0.85), [100])
    # In the last two trees the images at 11 and 12 tie, each with a summed overlap of 3.4 with the others.
    assert shift_path(100, lambda root: search.steps[root].medoid) == ([100, 110, 120, 130], 130)
    assert sorted(search.steps[130].members) == [110, 120, 130, 140, 150, 160]


def test_a_cycle_ends_at_its_smallest_image():
    assert shift_path(1, {1: 9, 9: 5, 5: 7, 7: 9}.get) == ([1, 9, 5, 7], 5)


@settings(max_examples=10)
@given(seed=SEEDS, weights=st.sampled_from(["flat", "hinge"]))
def test_iconoids_equal_the_reference(seed, weights):
    graph = wall_graph(seed, 20, length=3)
    reference, seeds = Reference(graph), [0, 5, 10]
    search = find_iconoids(stepper_on(graph, weights=weights), graph.image_ids[seeds].tolist())
    assert search.iconoids == {100 + 10 * node: 100 + 10 * reference.iconoid(node, 0.9, weights) for node in seeds}


@pytest.mark.parametrize("strategy", STRATEGIES)
@settings(max_examples=15)
@given(seed=SEEDS, from_all=st.booleans(), directed=st.booleans(), weights=st.sampled_from(["flat", "hinge"]))
def test_any_history_equals_a_rebuild(strategy, seed, from_all, directed, weights):
    search = NO_SEARCH
    for graph in history(wall_graph(seed, 40, length=6), seed, batches=6):
        stepper = Stepper(graph, strategy(), TreeSettings(weights=weights), directed)
        seeds = graph.image_ids.tolist() if from_all else None
        search = find_iconoids(stepper, seeds, search)
        assert plain(search) == plain(find_iconoids(stepper, seeds))


@settings(max_examples=20)
@given(seed=SEEDS)
def test_the_default_seeds_reach_every_close_pair(seed):
    graph = wall_graph(seed, 60, 0.2, length=12)
    search = find_iconoids(stepper_on(graph), None)
    reached = np.isin(graph.image_ids, np.concatenate([step.members for step in search.steps.values()]))
    assert (reached[graph.a] | reached[graph.b] | (graph.distance >= 0.9)).all()


def test_a_burst_takes_one_seed_and_hides_no_pair():
    burst = dict.fromkeys(combinations(range(200), 2), 0.01)
    search = find_iconoids(stepper_on(weighted(202, burst | {(200, 201): 0.8})), None)
    assert search.iconoids == {100: 100, 2100: 2100}


def test_a_long_burst_with_many_peaks_takes_few_seeds():
    rng = np.random.default_rng(0)
    frames = weighted(300, {(frame, frame + 1): rng.uniform(0, 0.05) for frame in range(299)})
    assert len(density_peaks(frames, np.arange(299), most=300)) > 50
    assert len(find_iconoids(stepper_on(frames), None).iconoids) == 4


def test_only_touched_trees_grow_again():
    edges = {(0, 1): 0.1, (1, 2): 0.2, (0, 2): 0.3, (3, 4): 0.1, (5, 6): 0.1}

    def work(distances):
        counters = Counter()
        find_iconoids(stepper_on(weighted(8, distances)), [100, 130, 150], before, counters=counters)
        return counters["trees_grown"], counters["medoids_found"]

    def without(pair):
        return {other: distance for other, distance in edges.items() if other != pair}

    before = find_iconoids(stepper_on(weighted(8, edges)), [100, 130, 150])
    assert work(edges) == work(without((0, 2))) == (0, 0)
    assert work(without((1, 2))) == work(edges | {(6, 7): 0.5}) == (1, 1)
    assert work(edges | {(0, 2): 0.4}) == (1, 0)


@pytest.mark.parametrize("seeds", ["cover", "all"])
@pytest.mark.parametrize("strategy", ["lh_mst", "mst"])
def test_the_stored_search_equals_a_rebuild(make_run, tmp_path, strategy, seeds):
    trees, grown = {"strategy": strategy, "seeds": seeds}, Counter()
    graphs = [*history(wall_graph(5, 60, length=15), 5, batches=5), weighted(0, {}), wall_graph(6, 10)]
    for number, graph in enumerate(graphs):
        runs = make_run(trees=trees, workers=3), make_run(tmp_path / str(number), trees=trees, workers=1)
        updated, rebuilt = (shifts_of(store_graph(run, graph)) for run in runs)
        assert all(map(np.array_equal, updated, rebuilt))
        grown.update(updated=runs[0].counters["trees_grown"], rebuilt=runs[1].counters["trees_grown"])
    assert 0 < grown["updated"] < grown["rebuilt"]


def test_a_worker_needs_only_the_task_and_the_store(make_run):
    class Remote(ThreadPoolExecutor):
        def submit(self, function, task):
            stored_search._stepper.cache_clear()
            message = pickle.dumps((function, task))
            assert len(message) < 2000
            return super().submit(*pickle.loads(message))

    graph = wall_graph(0, 60, length=10)
    run = store_graph(make_run(), graph)
    with Remote(1) as run.executor:
        shifts = shifts_of(run)
    search = find_iconoids(stepper_on(graph), None)
    assert supports(shifts) == {root: sorted(search.steps[root].members) for root in search.iconoids.values()}


def test_the_papers_update_depends_on_history_and_survives_removals(make_run):
    def parents(distances, update):
        shifts = shifts_of(store_graph(make_run(trees={"update": update}), graph_of(distances)))
        return dict(zip(shifts.image_id.tolist(), shifts.parent_id.tolist(), strict=True))

    def graph_of(distances):
        return weighted(5, distances).with_images(np.isin(np.arange(5), list(distances)))

    triangle = {(0, 1): 0.5, (0, 2): 0.2, (1, 2): 0.3}
    assert parents({(0, 1): 0.5}, "paper") == {100: -1, 110: 100}
    assert parents(triangle, "paper") == {100: -1, 110: 100, 120: 100}
    assert parents(triangle | {(3, 4): 0.1}, "paper") == {100: -1, 110: 100, 120: 100, 130: -1, 140: 130}
    assert parents({(1, 2): 0.3}, "paper") == {110: -1, 120: 110}
    assert parents(triangle, "exact") == {100: -1, 110: 120, 120: 100}


@pytest.mark.parametrize("nodes", [0, 1, 2])
def test_the_clusterers_take_tiny_collections(make_run, nodes):
    run = make_run(clusters={"use": ["single_link", "iconoid_shift"]})
    update_forest(store_graph(run, weighted(nodes, {(0, 1): 0.5} if nodes == 2 else {})))
    update_shifts(run)
    update_clusters(run)
    for name in run.settings.clusters.use:
        assert run.store.read(clustering_table(name))["parent_id"].to_pylist() == ([None, 100] if nodes == 2 else [])
