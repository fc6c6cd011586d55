"""One step of Iconoid Shift: from a root, through its tree, to that tree's medoid."""

from typing import NamedTuple

import numpy as np

from lhmst_platform.graph.growth import Grower
from lhmst_platform.graph.strategy import ShiftSettings, Strategy
from lhmst_platform.graph.walks import Tree
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.numerics.arrays import positions


class Step(NamedTuple):
    """It names images by id and edges by digest, so it stays true while the graph around it changes."""

    members: np.ndarray  # int64: the root, then the other images of its tree, each after its parent
    parents: np.ndarray  # int32: places in `members`, and -1 for the root
    edges: np.ndarray  # uint64: the tree's edges in the members' order, then any others that reached a member
    medoid: int


class Request(NamedTuple):
    """`earlier` is the root's step before the last change, if all its edges are still there."""

    root: int
    earlier: Step | None = None


class Stepper:
    """Takes steps on one graph. Threads may share it."""

    def __init__(
        self, graph: MatchingGraph, strategy: Strategy, settings: ShiftSettings, directed: bool = False
    ) -> None:
        self.graph = graph
        self.settings = settings
        self.grower = Grower(graph, strategy, directed)
        leads = [graph.a_found_b + graph.b_found_a * np.int64(2)] if directed else []
        geometry = (graph.distance, graph.homography, graph.box_a, graph.box_b)
        self.digests = graph.edge_digests(self.grower.costs, *geometry, *leads)
        order = np.argsort(self.digests)
        self._sorted_digests, self._by_digest = self.digests[order], np.append(order, -1)

    def edges_of(self, digests: np.ndarray) -> np.ndarray:
        """The edges that have these digests, and -1 for those that are gone."""
        return self._by_digest[positions(self._sorted_digests, digests)]

    def step(self, request: Request) -> Step:
        explored, tree = self.grower.explored_tree(
            int(self.graph.nodes_of(np.array(request.root))), self.settings.radius
        )
        edges = tree.edges[1:] if explored is tree else np.concatenate([tree.edges[1:], explored.edges[1:]])
        return self._completed(tree, edges, request.earlier)

    def extended(self, step: Step, is_new: np.ndarray) -> Step:
        """The paper's update of a step whose edges are all still there. `is_new` marks the nodes that may join."""
        size = len(step.members)
        edges = np.append(-1, self.edges_of(step.edges[: size - 1])).astype(np.int32)
        frozen = Tree(self.graph.nodes_of(step.members), step.parents, edges, np.zeros(size))
        tree = self.grower.extended_tree(frozen, is_new, self.settings.radius)
        return self._completed(tree, tree.edges[1:], step)

    def _completed(self, tree: Tree, edges: np.ndarray, earlier: Step | None) -> Step:
        """Finding the medoid costs far more than growing the tree, and is spared where the same tree grew again."""
        digests = self.digests[edges]
        if earlier is not None and np.array_equal(earlier.edges, digests):
            return earlier
        medoid = self.grower.medoid(tree, self.settings.radius, self.settings.weights)
        return Step(self.graph.image_ids[tree.nodes], tree.parents, digests, int(self.graph.image_ids[medoid]))
