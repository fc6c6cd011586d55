"""What the UI shows beside each asset. It is read from the store, so it is the same whoever did the work."""

import base64
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import dagster as dg
import numpy as np
import pyarrow.parquet as pq

from lhmst_platform.clusters.lasting_ids import CLUSTERS, object_clusterer
from lhmst_platform.collection.batches import BATCHES, Batch
from lhmst_platform.collection.known_roots import photo_roots
from lhmst_platform.evaluation.stage import METRICS
from lhmst_platform.execution.run import Run
from lhmst_platform.exports.contact_sheet import contact_sheet
from lhmst_platform.features.embeddings import EMBEDDINGS
from lhmst_platform.project import Project
from lhmst_platform.publishing.contents import read_contents
from lhmst_platform.publishing.results import gallery_path, results_path
from lhmst_platform.storage.store import Store, Table
from lhmst_platform.storage.tables import EDGES, FILES, FOREST, IMAGES, REFUSED_PAIRS

Metadata = dict[str, Any]
Describe = Callable[[Project], Metadata]

_OBJECTS_SHOWN = 24


def of_work(run: Run, start: float) -> Metadata:
    """The time since `start`, and the counters that `runs` also has."""
    counters = {name: int(count) for name, count in sorted(run.counters.items())}
    return {"seconds": round(time.perf_counter() - start, 2), **counters}


def of_batch(batch: Batch, live_images: np.ndarray) -> Metadata:
    return {
        "images": len(live_images),
        "files_added": batch.added,
        "files_changed": batch.changed,
        "files_moved": batch.moved,
        "files_removed": batch.removed,
        "recorded_at": dg.MetadataValue.timestamp(batch.recorded_at),
    }


def of_files(project: Project) -> Metadata:
    store = project.store()
    return {"files": _rows(store, FILES), "batches": _rows(store, BATCHES), "photo_root": ", ".join(photo_roots(store))}


def of_embeddings(project: Project) -> Metadata:
    return {"vectors": _rows(project.store(), EMBEDDINGS)}


def of_graph(project: Project) -> Metadata:
    store = project.store()
    return {"images": _rows(store, IMAGES), "edges": _rows(store, EDGES), "refused_pairs": _rows(store, REFUSED_PAIRS)}


def of_forest(project: Project) -> Metadata:
    forest = project.store().read(FOREST)
    return {
        "strategy": project.settings().trees.strategy,
        "trees": len(forest["tree_id"].unique()),
        "tree_edges": len(forest),
    }


def of_clusters(project: Project) -> Metadata:
    counts = Counter(project.store().read(CLUSTERS)["clusterer"].to_pylist())
    return {clusterer: counts[clusterer] for clusterer in project.settings().clusters.use}


def of_metrics(project: Project) -> Metadata:
    """A number for each measure, which the UI plots from run to run."""
    return {f"{row['clusterer']}/{row['name']}": row["value"] for row in project.store().read(METRICS).to_pylist()}


def of_results(project: Project) -> Metadata:
    store, clusterer = project.store(), object_clusterer(project.settings())
    shown: Metadata = {}
    by_size = store.read(CLUSTERS).sort_by([("size", "descending"), ("cluster_id", "ascending")]).to_pylist()
    if largest := [row for row in by_size if row["clusterer"] == clusterer][:_OBJECTS_SHOWN]:
        tiles = {row["iconic_image_id"]: f"Object {row['cluster_id']}, {row['size']:,} images" for row in largest}
        # The UI strips links to files, and shows an image only if it is inline.
        sheet = base64.b64encode(contact_sheet(project.directory, tiles)).decode()
        shown["iconic_images"] = dg.MetadataValue.md(f"![The largest objects](data:image/jpeg;base64,{sheet})")
    if contents := read_contents(store):
        shown |= contents._asdict() | {"skipped": sum(contents.skipped.values())}
        if contents.skipped:
            shown["skipped_by_reason"] = dg.MetadataValue.json(contents.skipped)
    return shown | {"database": results_path(project.directory), "gallery": gallery_path(project.directory)}


def _rows(store: Store, table: Table) -> int:
    return sum(pq.read_metadata(part).num_rows for part in store.parts(table.name))
