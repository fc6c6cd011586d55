"""The installed plugins, configured by a project's settings."""

import inspect
import pickle
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NamedTuple, cast

from pydantic import ValidationError

from lhmst_platform.errors import InputError, PluginError
from lhmst_platform.plugins.base import Clusterer, EdgeFilter, Embedder, Plugin
from lhmst_platform.plugins.discovery import KINDS, Announced, discover
from lhmst_platform.settings.schema import Settings
from lhmst_platform.trees.strategy import TreeStrategy


class Listed(NamedTuple):
    """A row of `lhmst plugins`."""

    kind: str
    name: str
    package: str
    version: str
    selected: bool
    summary: str
    options: dict[str, Any]


class Plugins:
    """Nothing is imported until a plugin is asked for."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def strategy(self, name: str) -> TreeStrategy:
        return cast(TreeStrategy, self._configured("tree strategy", name))

    def clusterer(self, name: str) -> Clusterer:
        return cast(Clusterer, self._configured("clusterer", name))

    def edge_filter(self, name: str) -> EdgeFilter:
        return cast(EdgeFilter, self._configured("edge filter", name))

    def embedder(self) -> Embedder | None:
        name = self._settings.matching.embedder
        if name == "auto":
            installed = self._names("embedder")
            if len(installed) > 1:
                raise PluginError(
                    f"Several embedders are installed: {', '.join(installed)}. Name one as matching.embedder."
                )
            name = installed[0] if installed else "none"
        return None if name == "none" else cast(Embedder, self._configured("embedder", name))

    def kind_of(self, name: str) -> str:
        if name not in self._installed:
            raise PluginError(f"No plugin named {name!r} is installed. {_choices(name, self._installed)}")
        return self._installed[name].kind

    def named(self, name: str) -> Plugin:
        """A plugin of any kind."""
        return self._configured(self.kind_of(name), name)

    def check(self) -> None:
        """Every name and option in the settings, and that the selected plugins can travel to other processes."""
        for name in self._settings.options:
            self.named(name)
        selected = [
            self.strategy(self._settings.trees.strategy),
            *map(self.clusterer, self._settings.clusters.use),
            *map(self.edge_filter, self._settings.matching.edge_filters),
            self.embedder(),
        ]
        for plugin in filter(None, selected):
            with plugin.blamed():
                pickle.dumps(plugin)

    def listing(self) -> list[Listed]:
        """It works when the settings name a plugin that is missing, which is when people need it."""
        matching = self._settings.matching
        selected = {self._settings.trees.strategy, *self._settings.clusters.use, *matching.edge_filters}
        selected.update(self._names("embedder") if matching.embedder == "auto" else [matching.embedder])
        rows = []
        for kind in KINDS:
            for name in self._names(kind):
                plugin = self._configured(kind, name)
                summary = inspect.cleandoc(type(plugin).__doc__ or "").partition("\n")[0]
                options = plugin.options.model_dump(mode="json")
                rows.append(Listed(kind, name, plugin.package, plugin.version, name in selected, summary, options))
        return rows

    @cached_property
    def _installed(self) -> dict[str, Announced]:
        return discover()

    def _names(self, kind: str) -> list[str]:
        return sorted(name for name, announced in self._installed.items() if announced.kind == kind)

    def _configured(self, kind: str, name: str) -> Plugin:
        if name not in self._names(kind):
            raise PluginError(f"No {kind} named {name!r} is installed. {_choices(name, self._names(kind))}")
        _, plugin_class, package, version = self._installed[name]
        try:
            options = plugin_class.Options.model_validate(self._settings.options.get(name, {}))
        except ValidationError as error:
            problem = error.errors()[0]
            option = ".".join(map(str, problem["loc"]))
            unknown = problem["type"] == "extra_forbidden"
            cause = f"no such option. {_choices(option, plugin_class.Options.model_fields)}" if unknown else None
            raise InputError(f"options.{name}.{option}: {cause or problem['msg']}") from error
        try:
            return plugin_class(options, package, version)
        except Exception as error:
            raise PluginError(f"The plugin {name!r} ({package} {version}) failed to start: {error!r}") from error


def _choices(wrong: str, known: Iterable[str]) -> str:
    names = sorted(known)
    if close := get_close_matches(wrong.lower(), names, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"There are: {', '.join(names)}." if names else "There are none."
