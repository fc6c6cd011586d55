"""Find the objects and landmarks in a photo collection, and keep the answer current."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lhmst_platform.image_graph import ImageGraph
    from lhmst_platform.iqmeans.estimator import IQMeans
    from lhmst_platform.project import Project

__all__ = ["IQMeans", "ImageGraph", "Project"]

# Loaded on first use, since every command and every helper process imports this package.
_MODULES = {
    "IQMeans": "lhmst_platform.iqmeans.estimator",
    "ImageGraph": "lhmst_platform.image_graph",
    "Project": "lhmst_platform.project",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
