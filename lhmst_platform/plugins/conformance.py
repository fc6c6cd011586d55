"""The checks that every plugin should pass. An author installs their package, and writes one test:

def test_conformance(tmp_path):
    check_plugin("my_name", tmp_path)
"""

import json
import pickle
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lhmst_platform.demo.scenes import write_collection
from lhmst_platform.errors import PluginError
from lhmst_platform.features.embeddings import quantise
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.matching.stored_graph import load_graph
from lhmst_platform.plugins.base import Embedder, Plugin
from lhmst_platform.plugins.registry import Plugins
from lhmst_platform.project import Project
from lhmst_platform.settings.file import SETTINGS_FILE
from lhmst_platform.settings.schema import Settings
from lhmst_platform.storage.tables import EDGES, FOREST, clustering_table
from lhmst_platform.trees.strategy import TreeStrategy

_SELECTING = {
    "tree strategy": 'matching.embedder = "none"\ntrees.strategy = "{name}"',
    "clusterer": 'matching.embedder = "none"\nclusters.use = ["{name}"]',
    "edge filter": 'matching.embedder = "none"\nmatching.edge_filters = ["{name}"]',
    "embedder": 'matching.embedder = "{name}"',
}


def check_plugin(name: str, directory: Path, **options: Any) -> None:
    """Sync simulated photos with the installed plugin `name`, in an empty `directory`. A fault raises a PluginError."""
    plugins = Plugins(Settings(options={name: options}))
    kind, plugin = plugins.kind_of(name), plugins.named(name)
    check_declaration(plugin)

    lines = [f"options.{name}.{option} = {json.dumps(value)}" for option, value in options.items()]
    settings = "\n".join([_SELECTING[kind].format(name=name), *lines])
    write_collection(directory / "all", scenes=3, views=6, seed=0, size=(480, 360))
    photos = sorted(path for path in (directory / "all").rglob("*") if path.is_file())
    updated, rebuilt = Project(directory / "updated", workers=3), Project(directory / "rebuilt", workers=1)
    for present in ([], photos[:1], photos[:2], photos[::2], photos, photos[2:-1]):
        _sync(updated, settings, present, directory / "photos")
    _sync(rebuilt, settings, photos[2:-1], directory / "photos")
    for table in [EDGES, FOREST, *map(clustering_table, rebuilt.settings().clusters.use)]:
        same = updated.store().read(table).equals(rebuilt.store().read(table))
        _require(same, plugin, f"after several batches, {table.name} differs from a fresh build's")

    if isinstance(plugin, TreeStrategy):
        check_edge_costs(plugin, load_graph(rebuilt.store()))
    if isinstance(plugin, Embedder):
        check_vectors(plugin, [np.asarray(Image.open(photo).convert("RGB")) for photo in photos[:3]])


def check_declaration(plugin: Plugin) -> None:
    """It is documented, and reaches a worker unchanged."""
    _require(bool(type(plugin).__doc__), plugin, "it has no docstring for `lhmst plugins` to show")
    for option, field in plugin.Options.model_fields.items():
        _require(bool(field.description), plugin, f"the option {option} has no description")
    with plugin.blamed():
        _require(pickle.loads(pickle.dumps(plugin)).key == plugin.key, plugin, "its key changes when it is pickled")


def check_edge_costs(strategy: TreeStrategy, graph: MatchingGraph) -> None:
    """An edge costs the same in every graph that holds it."""
    costs = strategy.checked_costs(graph)
    for left_out in range(len(graph.image_ids)):
        kept = np.arange(len(graph.image_ids)) != left_out
        same = np.array_equal(strategy.checked_costs(graph.with_images(kept)), costs[kept[graph.a] & kept[graph.b]])
        _require(same, strategy, "an edge's cost depends on other edges or on node numbers")


def check_vectors(embedder: Embedder, pictures: list[np.ndarray]) -> None:
    """Pictures of any shape get a vector, which does not depend on the other pictures."""
    side = embedder.picture_side
    pictures = [picture[:side, :side].copy() for picture in pictures]
    pictures += [np.zeros((1, 1, 3), np.uint8), np.full((2, side, 3), 255, np.uint8)]
    with embedder.blamed():
        together = embedder.embed(pictures)
        quantise(together)
        alone = np.concatenate([embedder.embed([picture]) for picture in pictures])
    _require(np.array_equal(together, alone), embedder, "a picture's vector depends on the pictures that come with it")


def _sync(project: Project, settings: str, photos: list[Path], root: Path) -> None:
    root.mkdir(exist_ok=True)
    for photo in list(root.iterdir()):
        photo.unlink()
    for photo in photos:
        (root / f"{photo.parent.name}-{photo.name}").write_bytes(photo.read_bytes())
    project.create()
    (project.directory / SETTINGS_FILE).write_text(settings, "utf-8")
    project.sync(root, allow_mass_removal=True)


def _require(holds: bool, plugin: Plugin, fault: str) -> None:
    if not holds:
        raise PluginError(f"The plugin {plugin.name!r} does not conform: {fault}.")
