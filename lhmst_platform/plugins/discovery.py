"""Finding the plugins that installed packages announce."""

import inspect
import re
from collections.abc import Iterator
from importlib.metadata import EntryPoint, entry_points
from typing import NamedTuple

import pluggy

from lhmst_platform.errors import PluginError
from lhmst_platform.plugins import hookspecs
from lhmst_platform.plugins.base import Clusterer, EdgeFilter, Embedder, Plugin
from lhmst_platform.settings.section import Section
from lhmst_platform.trees.strategy import TreeStrategy

KINDS: dict[str, tuple[str, type[Plugin]]] = {
    "tree strategy": ("lhmst_tree_strategies", TreeStrategy),
    "clusterer": ("lhmst_clusterers", Clusterer),
    "edge filter": ("lhmst_edge_filters", EdgeFilter),
    "embedder": ("lhmst_embedders", Embedder),
}
# A name is also a TOML key and a folder in the store. The two left out are values of `matching.embedder`.
_NAME = re.compile(r"(?!auto$|none$)[a-z][a-z0-9_]{0,63}")


class Announced(NamedTuple):
    kind: str
    plugin_class: type[Plugin]
    package: str
    version: str


def discover() -> dict[str, Announced]:
    """All installed plugins by name. The kinds share one set of names, as `[options.NAME]` does."""
    found: dict[str, Announced] = {}
    for entry_point in sorted(entry_points(group=hookspecs.GROUP), key=lambda point: (point.name, point.value)):
        for announced in _announced_by(entry_point):
            name = announced.plugin_class.name
            if name in found:
                raise PluginError(
                    f"The packages {found[name].package} and {announced.package} both announce a plugin named "
                    f"{name!r}. Uninstall one of them."
                )
            found[name] = announced
    return found


def check_class(plugin_class: object, base: type[Plugin]) -> None:
    """Raise a TypeError unless a hook may announce this."""
    if not (isinstance(plugin_class, type) and issubclass(plugin_class, base)):
        raise TypeError(f"{plugin_class!r} is no subclass of {base.__name__}")
    title = plugin_class.__name__
    if inspect.isabstract(plugin_class):
        raise TypeError(f"{title} leaves a method of {base.__name__} abstract")
    if not _NAME.fullmatch(getattr(plugin_class, "name", "")):
        raise TypeError(f'{title}.name must be lower-case letters, digits and "_", and neither "auto" nor "none"')
    if not issubclass(plugin_class.Options, Section):
        raise TypeError(f"{title}.Options is no subclass of Section")


def _announced_by(entry_point: EntryPoint) -> list[Announced]:
    assert entry_point.dist is not None
    metadata = entry_point.dist.metadata
    package, version = metadata["Name"], metadata["Version"]
    try:
        return [Announced(kind, plugin_class, package, version) for kind, plugin_class in _call_hooks(entry_point)]
    except Exception as error:
        raise PluginError(
            f"The plugin package {package} {version} is broken: {type(error).__name__}: {error}. "
            "Repair or uninstall it."
        ) from error


def _call_hooks(entry_point: EntryPoint) -> Iterator[tuple[str, type[Plugin]]]:
    # A manager for each entry point tells which package announced a class, or failed to.
    manager = pluggy.PluginManager(hookspecs.GROUP)
    manager.add_hookspecs(hookspecs)
    manager.register(entry_point.load(), entry_point.name)
    manager.check_pending()
    for kind, (hook, base) in KINDS.items():
        for classes in getattr(manager.hook, hook)():
            for plugin_class in classes:
                check_class(plugin_class, base)
                yield kind, plugin_class
