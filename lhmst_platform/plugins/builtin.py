"""The built-in plugins, announced through the same entry points as those of outside packages."""

from lhmst_platform.clusters.objects import Objects
from lhmst_platform.plugins.base import Clusterer
from lhmst_platform.plugins.hookspecs import hookimpl


@hookimpl
def lhmst_clusterers() -> list[type[Clusterer]]:
    return [Objects]
