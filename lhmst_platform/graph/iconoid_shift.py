"""Iconoid Shift (Weyand and Leibe, ICCV 2011): medoid shift on the overlap distance.

The steps from the seeds are followed until they stay, and each root's step is taken at most once.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from lhmst_platform.graph.seeds import density_peaks
from lhmst_platform.graph.steps import Request, Step, Stepper
from lhmst_platform.numerics.arrays import among

# Takes the steps that are asked for, wherever it likes, and gives them in order.
TakeSteps = Callable[[Sequence[Request]], Iterable[Step]]

_FIRST_SEEDS = 4  # for each component: more take fewer rounds, and grow more trees that find the same iconoid


class Search(NamedTuple):
    """A finished search, with all that the next one needs to know of the graph that it ran on."""

    iconoids: dict[int, int]  # for each seed
    steps: dict[int, Step]  # for each root on the way from a seed to its iconoid
    image_ids: np.ndarray
    digests: np.ndarray


NO_SEARCH = Search({}, {}, np.empty(0, np.int64), np.empty(0, np.uint64))


def find_iconoids(
    stepper: Stepper,
    seeds: Iterable[int] | None,
    earlier: Search = NO_SEARCH,
    update: str = "exact",
    take_steps: TakeSteps | None = None,
    counters: Counter[str] | None = None,
) -> Search:
    """Shift from these image ids, or with None from as many density peaks as it takes to reach every close pair.

    `earlier` is a search under the same settings on any other graph. With the exact update it only saves work.
    """
    graph = stepper.graph
    paths = _Paths(take_steps or partial(map, stepper.step), Counter() if counters is None else counters)
    is_new_edge = np.ones(len(stepper.digests), bool)
    kept_edges = stepper.edges_of(earlier.digests)
    is_new_edge[kept_edges[kept_edges >= 0]] = False
    # A tree never changes by the loss of an edge that it did not take.
    rooted = {root: earlier.steps[root] for root in _live(earlier.steps, graph.image_ids)}
    intact = {root: step for root, step in rooted.items() if (stepper.edges_of(step.edges) >= 0).all()}

    wants_cover = graph.distance < stepper.settings.radius
    if update == "paper":
        # The paper neither deletes nor seeds again. Here new edges, and those of a broken tree, may bring new seeds.
        is_orphan = _resume(stepper, paths, earlier, intact)
        wants_cover &= is_new_edge | is_orphan[graph.a] | is_orphan[graph.b]
    else:
        touched = np.zeros(len(graph.image_ids), bool)
        touched[graph.a[is_new_edge]] = touched[graph.b[is_new_edge]] = True
        for root, step in intact.items():
            (paths.stale if touched[graph.nodes_of(step.members)].any() else paths.current)[root] = step

    if seeds is None:
        paths.follow(paths.resumed)
        _cover(stepper, paths, np.flatnonzero(wants_cover))
    else:
        paths.follow(seeds)
    return Search(paths.iconoids, paths.visited, graph.image_ids, stepper.digests)


class _Paths:
    """The paths from the seeds so far, and the steps that are known without taking them."""

    def __init__(self, take_steps: TakeSteps, counters: Counter[str]) -> None:
        self.take_steps = take_steps
        self.counters = counters
        self.current: dict[int, Step] = {}
        self.stale: dict[int, Step] = {}
        self.resumed: dict[int, int] = {}  # where a seed starts instead of at itself
        self.visited: dict[int, Step] = {}
        self.iconoids: dict[int, int] = {}

    def follow(self, seeds: Iterable[int]) -> None:
        """All the seeds move together, so that the steps of one round can be taken side by side."""
        starts = {seed: self.resumed.get(seed, seed) for seed in seeds}
        roots = set(starts.values())
        while roots := roots - self.visited.keys():
            requests = [Request(root, self.stale.get(root)) for root in sorted(roots - self.current.keys())]
            for request, step in zip(requests, self.take_steps(requests), strict=True):
                self.current[request.root] = step
                self.counters["trees_grown"] += 1
                if request.earlier is None or not np.array_equal(request.earlier.edges, step.edges):
                    self.counters["medoids_found"] += 1
            self.visited.update((root, self.current[root]) for root in roots)
            roots = {self.visited[root].medoid for root in roots}
        for seed, start in starts.items():
            self.iconoids[seed] = shift_path(start, lambda root: self.visited[root].medoid)[1]


def shift_path(seed: int, medoid_of: Callable[[int], int]) -> tuple[list[int], int]:
    """The roots from a seed on, and its iconoid: the root that stays, or the smallest of a cycle."""
    path = [seed]
    while (medoid := medoid_of(path[-1])) not in path:
        path.append(medoid)
    return path, min(path[path.index(medoid) :])


def _live(earlier_ids: Iterable[int], image_ids: np.ndarray) -> list[int]:
    return np.intersect1d(np.fromiter(earlier_ids, np.int64), image_ids, assume_unique=True).tolist()


def _resume(stepper: Stepper, paths: _Paths, earlier: Search, intact: dict[int, Step]) -> np.ndarray:
    """Extend the trees of the earlier iconoids, and restart their seeds there. Marks the broken trees' nodes."""
    image_ids, iconoids = stepper.graph.image_ids, set(earlier.iconoids.values())
    is_new = ~among(image_ids, earlier.image_ids)
    for root in iconoids & intact.keys():
        paths.current[root] = stepper.extended(intact[root], is_new)
        paths.counters["trees_extended"] += 1
    paths.resumed = {seed: root for seed, root in earlier.iconoids.items() if root in intact}
    broken = [earlier.steps[root].members for root in iconoids - intact.keys()]
    return among(image_ids, np.concatenate([image_ids[:0], *broken]))


def _cover(stepper: Stepper, paths: _Paths, edges: np.ndarray) -> None:
    """Add seeds, round by round, until each of the edges has an image in some tree.

    Each round allows a component twice the seeds of the last. A long burst has many peaks, and any one reaches it all.
    """
    graph = stepper.graph
    reached = np.zeros(len(graph.image_ids), bool)
    marked: set[int] = set()
    for doublings in count():
        for root in paths.visited.keys() - marked:
            reached[graph.nodes_of(paths.visited[root].members)] = True
            marked.add(root)
        edges = edges[~(reached[graph.a[edges]] | reached[graph.b[edges]])]
        if not len(edges):
            return
        paths.follow(graph.image_ids[density_peaks(graph, edges, _FIRST_SEEDS << doublings)].tolist())
