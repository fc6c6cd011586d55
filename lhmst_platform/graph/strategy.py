"""What steers the growth of trees. A project's plugins and settings fit these shapes, and so can any other object."""

from enum import IntEnum
from typing import ClassVar, Protocol

import numpy as np

from lhmst_platform.matching.graph import MatchingGraph


class Priority(IntEnum):
    """What orders the edges that wait to join a tree. The lowest goes first."""

    EDGE_COST = 0  # the edge's own cost, as in Prim's algorithm
    PATH_COST = 1  # the sum of the costs from the root through the edge, as in Dijkstra's
    PATH_OVERLAP = 2  # the overlap distance to the root; the images so reached are then spanned again by edge cost


class Strategy(Protocol):
    priority: ClassVar[Priority]

    def checked_costs(self, graph: MatchingGraph) -> np.ndarray:
        """Finite float64 [m], contiguous and writable."""


class ShiftSettings(Protocol):
    @property
    def radius(self) -> float:
        """The horizon: an image joins a tree only below this overlap distance to its root."""

    @property
    def weights(self) -> str:
        """The kernel of the medoid: "flat" or "hinge"."""
