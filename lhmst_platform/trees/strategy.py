"""What a spanning-tree strategy declares. The one compiled growth loop does the rest."""

from typing import ClassVar

import numpy as np

from lhmst_platform.graph.strategy import Priority
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.plugins.base import Plugin


class TreeStrategy(Plugin):
    """Says in which order a growing tree takes its edges.

    Ties go to the edge with the lower cost, then the lower overlap distance, then the smaller image ids.
    """

    priority: ClassVar[Priority] = Priority.EDGE_COST

    def edge_costs(self, graph: MatchingGraph) -> np.ndarray:
        """A finite number for each edge, of any sign.

        An edge's cost must depend on that edge and its two images alone: not on the other edges, nor on node numbers.
        """
        return graph.distance

    def checked_costs(self, graph: MatchingGraph) -> np.ndarray:
        """`edge_costs` as the kernels take them. A wrong answer becomes an error that names the plugin."""
        with self.blamed():
            costs = np.require(self.edge_costs(graph), np.float64, ["C_CONTIGUOUS", "WRITEABLE"])
            if not isinstance(self.priority, Priority):
                raise TypeError(f"its priority is {self.priority!r}, which is no member of Priority")
            if costs.shape != graph.a.shape:
                raise ValueError(f"edge_costs gave shape {costs.shape} for {len(graph.a)} edges")
            if not np.isfinite(costs).all():
                raise ValueError("edge_costs gave a cost that is NaN or infinite")
        return costs
