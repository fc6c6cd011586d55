"""Growing limited-horizon trees (Kontogianni, Mathias and Leibe, 2016) on a matching graph, and their medoids."""

import numpy as np

from lhmst_platform.graph import walks
from lhmst_platform.graph.strategy import Priority, Strategy
from lhmst_platform.graph.walks import Adjacency, Geometry, MedoidWork, Tree
from lhmst_platform.matching.graph import MatchingGraph

_NO_HORIZON = np.inf
_MEASURE_ONLY = 2.0  # no overlap distance reaches this, so every node joins and still gets its distance to the root
_HINGE_STEPS = 1024


def edge_order(costs: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Indices by cost, then overlap distance, then index, which is the order of the image ids."""
    order = np.argsort(costs)  # several times faster than a stable sort, and as good where nothing ties
    return order if np.diff(costs[order]).all() else np.lexsort((distances, costs))


class Grower:
    """Grows one strategy's trees on one graph. Threads may share it.

    In the `directed` view an edge leads only from an image to those that its own retrieval found.
    """

    def __init__(self, graph: MatchingGraph, strategy: Strategy, directed: bool = False) -> None:
        self.graph = graph
        self.priority = strategy.priority
        self.costs = strategy.checked_costs(graph)
        self._geometry = Geometry(*(getattr(graph, name) for name in Geometry._fields))
        order, both_ways = edge_order(self.costs, graph.distance), np.ones((2, len(self.costs)), bool)
        self._outgoing = self._adjacency(order, *((graph.a_found_b, graph.b_found_a) if directed else both_ways))
        spans_again = directed and self.priority == Priority.PATH_OVERLAP
        self._spanning = self._adjacency(order, *both_ways) if spans_again else self._outgoing

    def tree(self, root: int, radius: float) -> Tree:
        return self.explored_tree(root, radius)[1]

    def explored_tree(self, root: int, radius: float) -> tuple[Tree, Tree]:
        """The tree that reached the nodes, and the strategy's tree on them. Only PATH_OVERLAP makes two of these."""
        roots, everything = np.array([root], np.int32), np.ones(len(self.graph.image_ids), bool)
        explored = self._grow(self._outgoing, self.priority, radius, roots, everything)
        if self.priority != Priority.PATH_OVERLAP:
            return explored, explored
        reached = ~everything
        return explored, self._grow(self._spanning, Priority.EDGE_COST, _MEASURE_ONLY, roots, reached)

    def extended_tree(self, tree: Tree, is_new: np.ndarray, radius: float) -> Tree:
        """The paper's Algorithm 3: the tree's edges stay, and Prim's algorithm goes on among the new images alone."""
        return self._grow(self._outgoing, Priority.EDGE_COST, radius, tree.nodes[:0], is_new.copy(), tree)

    def forest(self) -> Tree:
        """With no horizon, from roots in id order. Images without an edge are left out."""
        roots, available = self.graph.connected_nodes(), np.ones(len(self.graph.image_ids), bool)
        priority = Priority.EDGE_COST if self.priority == Priority.PATH_OVERLAP else self.priority
        return self._grow(self._spanning, priority, _NO_HORIZON, roots, available)

    def medoid(self, tree: Tree, radius: float, weights: str, prune: bool = True) -> int:
        """The node with the least summed overlap distance to the tree's nodes. Ties go to the smaller id.

        It takes O(n²) time at worst, and O(n) memory. `prune` saves time and never changes the answer.
        """
        size = len(tree.nodes)
        pull = np.ones(size, np.int64)
        if weights == "hinge":
            pull = np.rint(np.maximum(1 - tree.root_distances / radius, 0) * _HINGE_STEPS).astype(np.int64)
        scratch = [*np.empty((8, size), np.int64), np.empty(size), np.empty((size, walks.OUTLINE_COLUMNS))]
        return walks.medoid(self._geometry, walks.empty_regions(size), tree, pull, prune, MedoidWork(*scratch))

    def _grow(
        self,
        adjacency: Adjacency,
        priority: Priority,
        radius: float,
        roots: np.ndarray,
        available: np.ndarray,
        frozen: Tree | None = None,
    ) -> Tree:
        """Clears in `available` the nodes that join. Arrays are sized for the worst, but only their used pages cost."""
        room = min(len(available), 2 * len(self.costs) + 1)
        tree = Tree(*(np.empty(room, dtype) for dtype in (np.int32, np.int32, np.int32, np.float64)))
        kept = 0 if frozen is None else len(frozen.nodes)
        for values, kept_values in zip(tree, frozen or (), strict=False):
            values[:kept] = kept_values
        regions = walks.empty_regions(0 if radius == _NO_HORIZON else room)
        queue = len(self.costs) if priority == Priority.PATH_OVERLAP else room
        size = walks.grow(
            *(self._geometry, adjacency, regions, tree, kept, roots, available, int(priority), float(radius)),
            *(np.empty(room, np.int64), np.empty(room), np.empty(queue), np.empty(queue, np.int64)),
        )
        return Tree(*(values[:size].copy() for values in tree))

    def _adjacency(self, order: np.ndarray, from_a: np.ndarray, from_b: np.ndarray) -> Adjacency:
        a, b = self.graph.a[order], self.graph.b[order]
        halves = []
        for ends, leads_out in ((a, from_a), (b, from_b)):
            ranks = np.flatnonzero(leads_out[order])
            halves.append(ends[ranks].astype(np.int64) << 32 | ranks)
        packed = np.sort(np.concatenate(halves))
        nodes, ranks = (packed >> 32).astype(np.int32), packed.astype(np.int32)
        starts = np.searchsorted(packed, np.arange(len(self.graph.image_ids) + 1) << 32)
        return Adjacency(starts, (a ^ b)[ranks] ^ nodes, ranks, order.astype(np.int32), self.costs[order])
