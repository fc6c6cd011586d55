"""The log of batches: what each scan found changed. It only grows, and batches are numbered from 1."""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lhmst_platform.collection.files import File, FileKey
from lhmst_platform.collection.roots import shown_path
from lhmst_platform.numerics.arrays import distinct
from lhmst_platform.storage.store import Store, Table
from lhmst_platform.storage.tables import FILES, ID

_KINDS = ("added", "changed", "moved", "removed")

BATCHES = Table(
    "batches",
    pa.schema({"batch": pa.int32(), "recorded_at": pa.timestamp("us", "UTC")} | dict.fromkeys(_KINDS, pa.int32())),
    lasting=True,
)

BATCH_CHANGES = Table(
    "batch_changes",
    pa.schema(
        {
            "batch": pa.int32(),
            "change": pa.string(),  # "added", "changed", "moved" or "removed"
            "path": pa.string(),
            "image_id": ID,  # null for a file that holds no image; for a removed file, the image that it held
            "old_path": pa.string(),  # of a moved file
            "old_image_id": ID,  # of a changed file; the same as `image_id` if only its metadata changed
            "root_id": pa.int32(),
            "old_root_id": pa.int32(),  # of a moved file
        }
    ),
    lasting=True,
)


class Batch(NamedTuple):
    """A row of BATCHES. The counts are of files."""

    number: int
    recorded_at: datetime
    added: int
    changed: int
    moved: int
    removed: int


class Change(NamedTuple):
    change: str
    path: str
    image_id: int | None
    old_path: str | None
    old_image_id: int | None
    root_id: int
    old_root_id: int | None


def read_batches(store: Store) -> list[Batch]:
    return [Batch(*row.values()) for row in store.read(BATCHES).to_pylist()]


def live_images_of(store: Store, batch: int) -> np.ndarray:
    """The sorted ids of the images that the batch brought and that are still there."""
    files = store.read(FILES)
    brought = files["batch"].to_numpy() == batch
    return distinct(files["image_id"].filter(pa.array(brought)).to_numpy())


def changes_between(before: Mapping[FileKey, File], after: Mapping[FileKey, File]) -> list[Change]:
    """A file that went and a new one with the same image are one move. A new stamp alone is no change."""
    gone: defaultdict[int | None, deque[FileKey]] = defaultdict(deque)
    for key in sorted(before.keys() - after.keys()):
        gone[before[key].image_id].append(key)
    changes = []
    for key, file in after.items():
        if old := before.get(key):
            if (old.image_id, old.file_id, old.reason) != (file.image_id, file.file_id, file.reason):
                changes.append(_change("changed", key, file.image_id)._replace(old_image_id=old.image_id))
        elif file.image_id is not None and gone.get(file.image_id):
            old_root_id, old_path = gone[file.image_id].popleft()
            moved = _change("moved", key, file.image_id)
            changes.append(moved._replace(old_path=shown_path(old_path), old_root_id=old_root_id))
        else:
            changes.append(_change("added", key, file.image_id))
    return changes + [_change("removed", key, held) for held, keys in gone.items() for key in keys]


def _change(kind: str, key: FileKey, image_id: int | None) -> Change:
    root_id, raw_path = key
    return Change(kind, shown_path(raw_path), image_id, None, None, root_id, None)


def log_batch(store: Store, changes: list[Change]) -> Batch:
    counts = Counter(change.change for change in changes)
    batch = Batch(len(store.read(BATCHES)) + 1, datetime.now(UTC), *(counts[kind] for kind in _KINDS))
    store.append(BATCHES, _table(BATCHES, [batch]))
    store.append(BATCH_CHANGES, _table(BATCH_CHANGES, [(batch.number, *change) for change in changes]))
    return batch


def _table(table: Table, rows: list) -> pa.Table:
    return pa.table([list(values) for values in zip(*rows, strict=True)], schema=table.schema)
