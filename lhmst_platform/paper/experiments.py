"""The paper's experiments, on any matching graph. They use its directed view, as retrieval is one-way in the paper."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np

from lhmst_platform.execution.run import Progress, no_progress
from lhmst_platform.graph.iconoid_shift import Search, find_iconoids
from lhmst_platform.graph.kruskal import minimum_forest
from lhmst_platform.graph.steps import Request, Step, Stepper
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.paper.measures import Measures, best_ranks, edit_distances, measure
from lhmst_platform.settings.schema import TreeSettings
from lhmst_platform.trees.strategies import LimitedHorizonMst, Mst
from lhmst_platform.trees.strategy import TreeStrategy

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

_MOST_THREADS = 4  # each holds a copy of much of the graph
_REPEATS = 3


class Setup(NamedTuple):
    graph: MatchingGraph
    seeds: list[int]
    settings: TreeSettings
    threads: int = 1
    progress: Progress = no_progress


class StrategyResult(NamedTuple):
    """A curve of Figure 4 and a row of Table 1."""

    edit_distances: list[float]  # at each of the measures' THRESHOLDS
    changed_percent: list[float]  # the same, as a percentage of the edges of the minimum spanning forest
    measures: Measures


class Split(NamedTuple):
    """In scenario 1 the update set is random. In scenario 2 it also holds every offline medoid that is no seed."""

    scenario: int
    initial_percent: int


class UpdateResult(NamedTuple):
    """A row of Table 3, with the measures of each repeat."""

    update: str  # "offline", "paper", "none" or "exact"
    split: Split | None
    repeats: list[Measures]
    trees_grown: list[int]  # from a root, in the update alone


SPLITS = [Split(1, 90), Split(1, 70), Split(1, 50), Split(2, 70), Split(2, 50)]


def compare(setup: Setup, strategies: Sequence[TreeStrategy]) -> dict[str, StrategyResult]:
    """Each strategy against the minimum spanning tree, under single link and under Iconoid Shift."""
    graph = setup.graph
    minimum = minimum_forest(graph, graph.distance)
    ranks: dict[int, int] = {}

    def search_with(strategy: TreeStrategy) -> tuple[np.ndarray, Search]:
        stepper = Stepper(graph, strategy, setup.settings, directed=True)
        search, forest = find_iconoids(stepper, setup.seeds), stepper.grower.forest()
        if strategy.name == Mst.name:
            ranks.update(best_ranks(stepper, search))
        return edit_distances(graph.distance, forest.edges[forest.edges >= 0], minimum), search

    strategies = [Mst(), *(strategy for strategy in strategies if strategy.name != Mst.name)]
    outcomes = _side_by_side(setup, "Comparing strategies", search_with, strategies)
    return {
        strategy.name: StrategyResult(
            edits.tolist(), (100 * edits / max(len(minimum), 1)).tolist(), measure(search, ranks)
        )
        for strategy, (edits, search) in zip(strategies, outcomes, strict=True)
    }


def update_online(setup: Setup) -> list[UpdateResult]:
    """LH-IS on a part of the images and then an update with the rest, against LH-IS on all of them at once."""
    whole = Stepper(setup.graph, LimitedHorizonMst(), setup.settings, directed=True)
    offline = find_iconoids(whole, setup.seeds)
    ranks, taken = best_ranks(whole, offline), dict(offline.steps)

    def take_once(requests: Sequence[Request]) -> Iterator[Step]:
        """A new root's tree on the whole graph is the same in every split, so the splits share them."""
        for request in requests:
            if request.root not in taken:
                taken[request.root] = whole.step(request)
            yield taken[request.root]

    def run_split(task: tuple[Split, int]) -> dict[str, tuple[Measures, int]]:
        split, repeat = task
        part = setup.graph.with_images(initial_images(setup, split, repeat, offline.iconoids.values()))
        initial = find_iconoids(Stepper(part, LimitedHorizonMst(), setup.settings, directed=True), setup.seeds)
        work: Counter[str] = Counter()
        online = find_iconoids(whole, setup.seeds, initial, "paper", take_once, work)
        outcomes = {"paper": (measure(online, ranks, initial.steps.values()), work.pop("trees_grown", 0))}
        if split.scenario == 1:
            outcomes["none"] = measure(initial, ranks), 0
        if split == SPLITS[0]:
            exact = find_iconoids(whole, setup.seeds, initial, counters=work)
            outcomes["exact"] = measure(exact, ranks), work["trees_grown"]
        return outcomes

    tasks = [(split, repeat) for split in SPLITS for repeat in range(_REPEATS)]
    outcomes = dict(zip(tasks, _side_by_side(setup, "Updating splits", run_split, tasks), strict=True))
    rows = [UpdateResult("offline", None, [measure(offline, ranks)], [len(offline.steps)])]
    for update in ("paper", "none", "exact"):
        for split in (split for split in SPLITS if update in outcomes[split, 0]):
            repeats, grown = zip(*(outcomes[split, repeat][update] for repeat in range(_REPEATS)), strict=True)
            rows.append(UpdateResult(update, split, list(repeats), list(grown)))
    return rows


def initial_images(setup: Setup, split: Split, repeat: int, medoids: Iterable[int]) -> np.ndarray:
    """A mask of the nodes. It always holds the seeds."""
    graph = setup.graph
    count = len(graph.image_ids)
    initial = np.random.default_rng([*split, repeat]).permutation(count) < count * split.initial_percent / 100
    if split.scenario == 2:
        initial[graph.nodes_of(np.fromiter(medoids, np.int64))] = False
    initial[graph.nodes_of(np.array(setup.seeds, np.int64))] = True
    return initial


def _side_by_side(
    setup: Setup, description: str, function: Callable[[_Task], _Result], tasks: Sequence[_Task]
) -> list[_Result]:
    results = []
    with (
        ThreadPoolExecutor(min(setup.threads, _MOST_THREADS)) as pool,
        setup.progress(description, len(tasks)) as advance,
    ):
        for result in pool.map(function, tasks):
            results.append(result)
            advance(1)
    return results
