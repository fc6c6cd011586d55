"""The tree strategy `max_inliers`. Select it with `strategy = "max_inliers"` under [trees] in lhmst.toml."""

import numpy as np
from pydantic import Field

from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.plugins.hookspecs import hookimpl
from lhmst_platform.settings.section import Section
from lhmst_platform.trees.strategy import TreeStrategy


class MaxInliers(TreeStrategy):
    """The edge with the most inliers first, so that every path is as well verified as it can be."""

    name = "max_inliers"

    class Options(Section):
        enough: int = Field(
            200, ge=1, description="Edges with at least this many inliers tie, and the one that overlaps more wins."
        )

    def edge_costs(self, graph: MatchingGraph) -> np.ndarray:
        return -np.minimum(graph.inliers.astype(float), self.options.enough)


@hookimpl
def lhmst_tree_strategies() -> list[type[TreeStrategy]]:
    return [MaxInliers]
