"""The built-in plugins, announced through the same entry points as those of outside packages."""

from lhmst_platform.clusters.from_trees import IconoidShift, SingleLink
from lhmst_platform.clusters.iq_means import DynamicIqMeans, IqMeans
from lhmst_platform.clusters.objects import Objects
from lhmst_platform.matching.overlay import OverlayFilter
from lhmst_platform.plugins.base import Clusterer, EdgeFilter
from lhmst_platform.plugins.hookspecs import hookimpl
from lhmst_platform.trees.strategies import STRATEGIES
from lhmst_platform.trees.strategy import TreeStrategy


@hookimpl
def lhmst_tree_strategies() -> list[type[TreeStrategy]]:
    return list(STRATEGIES)


@hookimpl
def lhmst_edge_filters() -> list[type[EdgeFilter]]:
    return [OverlayFilter]


@hookimpl
def lhmst_clusterers() -> list[type[Clusterer]]:
    return [Objects, IconoidShift, SingleLink, IqMeans, DynamicIqMeans]
