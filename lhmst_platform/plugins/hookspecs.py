"""The hooks of the entry-point group "lhmst". A hook only announces classes, so it should import little."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from lhmst_platform.plugins.base import Clusterer, EdgeFilter, Embedder
    from lhmst_platform.trees.strategy import TreeStrategy

GROUP = "lhmst"

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def lhmst_tree_strategies() -> "Iterable[type[TreeStrategy]]":
    """Strategies that `trees.strategy` can name."""
    return ()


@hookspec
def lhmst_clusterers() -> "Iterable[type[Clusterer]]":
    """Clusterers that `clusters.use` can name."""
    return ()


@hookspec
def lhmst_edge_filters() -> "Iterable[type[EdgeFilter]]":
    """Edge filters that `matching.edge_filters` can name."""
    return ()


@hookspec
def lhmst_embedders() -> "Iterable[type[Embedder]]":
    """Embedders that `matching.embedder` can name."""
    return ()
