"""Bringing a project that an older lhmst wrote to the present format. It needs no photo.

All steps and the new results are one transaction, so a migration that is killed leaves the old project as it was.
"""

import re
from collections.abc import Callable

import pyarrow as pa

from lhmst_platform.clusters.applied import write_applied
from lhmst_platform.collection.batches import BATCH_CHANGES
from lhmst_platform.collection.known_roots import ROOTS
from lhmst_platform.execution.run import Run
from lhmst_platform.publishing.results import results_path
from lhmst_platform.publishing.stage import publish
from lhmst_platform.storage.store import FORMAT_VERSION
from lhmst_platform.storage.tables import FILES, IMAGES

_LASTING_IN_FORMAT_1 = {"files", "batches", "batch_changes", "labels", "runs", "run_metrics"}
_LASTING_IN_FORMAT_1 |= {"clusters", "cluster_members", "cluster_events"}
_RESULTS_IN_FORMAT_1 = {"images", "undecodable", "edges", "refused_pairs", "forest", "dendrogram", "metrics"}
_NOTES_IN_FORMAT_1 = {"contents", "published", "unpublished_work"}


def migrate(run: Run) -> None:
    store = run.store
    if store.format == FORMAT_VERSION:  # another process was first
        return
    store.collect_garbage()  # which refuses a store that lacks a part
    with run.progress(f"Migrating the project to format {FORMAT_VERSION}", None), store.transaction():
        while store.format < FORMAT_VERSION:
            _STEPS[store.format](run)
            store.format += 1
        if results_path(run.directory).exists() and IMAGES.name in store.names():
            publish(run)  # the same results, in the tables that this version's commands read


def _from_format_1(run: Run) -> None:
    """It had one root, no checksums, and image ids made of all of a file's bytes.

    An image keeps its old id until a scan reaches one of its files. What was cached under the old ids goes.
    """
    store, whereabouts = run.store, run.store.info(FILES.name)
    for name in store.names():
        if name in _LASTING_IN_FORMAT_1 | _RESULTS_IN_FORMAT_1 | _NOTES_IN_FORMAT_1 or name.startswith("clustering."):
            store.set_parts(name, store.parts(name), "", store.info(name), name in _LASTING_IN_FORMAT_1)
        else:
            store.drop([name])
    if not whereabouts:
        return
    location = re.sub(r"(?<=://)[^/]*@", "", whereabouts["root"])  # a password must not outlive the migration
    root = {"root_id": 1, "location": location, "away": False, "from_project": whereabouts.get("from_project")}
    store.set_parts(ROOTS, [], info={"roots": [root], "dropped": []}, lasting=True)
    files, changes = store.read(FILES), store.read(BATCH_CHANGES)
    store.write(FILES, _with(files, root_id=[1] * len(files), file_id=files["image_id"], stamp=[""] * len(files)))
    old_roots = [None if path is None else 1 for path in changes["old_path"].to_pylist()]
    store.write(BATCH_CHANGES, _with(changes, root_id=[1] * len(changes), old_root_id=old_roots))
    write_applied(store, run.corrections.entries)


def _with(rows: pa.Table, **columns: object) -> pa.Table:
    return pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | columns, rows.schema)


# By the format that each starts from. A new format adds its step here.
_STEPS: dict[int, Callable[[Run], None]] = {1: _from_format_1}
