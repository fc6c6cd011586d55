"""The paper's six strategies."""

import numpy as np
from pydantic import Field

from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.settings.section import Section
from lhmst_platform.trees.strategy import Priority, TreeStrategy


class LimitedHorizonMst(TreeStrategy):
    """The lightest edge first, among those that stay inside the horizon."""

    name = "lh_mst"


class Mst(TreeStrategy):
    """Explores all that overlaps the root, then takes the minimum spanning tree of it."""

    name = "mst"
    priority = Priority.PATH_OVERLAP


class BreadthFirst(TreeStrategy):
    """Siblings before children."""

    name = "bft"
    priority = Priority.PATH_COST

    def edge_costs(self, graph: MatchingGraph) -> np.ndarray:
        return np.ones(len(graph.a))


class DepthFirst(TreeStrategy):
    """Children before siblings."""

    name = "dft"
    priority = Priority.PATH_COST

    def edge_costs(self, graph: MatchingGraph) -> np.ndarray:
        return -np.ones(len(graph.a))


class RandomOrder(TreeStrategy):
    """Edges in the order of a seeded hash."""

    name = "random"

    class Options(Section):
        seed: int = Field(0, ge=0, lt=2**63, description="Each seed gives another order.")

    def edge_costs(self, graph: MatchingGraph) -> np.ndarray:
        return graph.edge_digests(np.full(len(graph.a), self.options.seed, np.int64)) / 2.0**64


class ShortestPath(TreeStrategy):
    """The shortest path to the root first."""

    name = "spt"
    priority = Priority.PATH_COST


STRATEGIES = (LimitedHorizonMst, Mst, BreadthFirst, DepthFirst, RandomOrder, ShortestPath)
