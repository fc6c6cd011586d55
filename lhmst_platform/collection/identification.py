"""Which image each listed file holds. Only files whose stamp is new are read."""

import os
import time
from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from lhmst_platform.collection.listing import Entry, Listing
from lhmst_platform.collection.roots import UNREADABLE, cause_of, image_id_of, open_file
from lhmst_platform.execution.run import Run
from lhmst_platform.numerics.arrays import chunked
from lhmst_platform.storage.arrays import table_of
from lhmst_platform.storage.store import Store, Table
from lhmst_platform.storage.tables import FILES
from lhmst_platform.vision.formats import HEAD_BYTES, reason_to_skip

_MOST_FILES_A_TASK = 32
CHECKPOINT_SECONDS = 10.0


class File(NamedTuple):
    """What is known of one path: its image, or the reason that it has none."""

    size: int
    stamp: str
    image_id: int | None
    reason: str | None

    @property
    def is_unreadable(self) -> bool:
        return self.reason is not None and self.reason.startswith(UNREADABLE)

    def describes(self, entry: Entry) -> bool:
        return self.stamp == entry.stamp and self.size == entry.size


# Files that were read by a scan that has not yet become a batch, so that a killed or refused one is not repeated.
IDENTIFIED = Table("identified", pa.schema([FILES.schema.field(name) for name in ("raw_path", *File._fields)]))


def read_files(store: Store, table: Table = FILES) -> dict[bytes, File]:
    rows = store.read(table)
    files = map(File, *(rows[name].to_pylist() for name in File._fields))
    return dict(zip(rows["raw_path"].to_pylist(), files, strict=True))


def columns_of(files: Mapping[bytes, File]) -> dict[str, list]:
    fields = {name: [file[place] for file in files.values()] for place, name in enumerate(File._fields)}
    return {"raw_path": list(files), **fields}


def identify(run: Run, root: str, listing: Listing, known: Mapping[bytes, File]) -> dict[bytes, File]:
    """A File for each path of the listing."""
    earlier = {**known, **read_files(run.store, IDENTIFIED)}
    files, unread = {}, []
    for raw_path, entry in listing.files.items():
        if entry.fault:
            files[raw_path] = File(entry.size, entry.stamp, None, entry.fault)
        elif (file := earlier.get(raw_path)) and file.describes(entry) and not file.is_unreadable:
            files[raw_path] = file
        else:
            unread.append((raw_path, entry))
    return files | _read_all(run, root, unread) if unread else files


def _read_all(run: Run, root: str, unread: list[tuple[bytes, Entry]]) -> dict[bytes, File]:
    _wait_out_clock_tick(entry for _, entry in unread)
    step = max(1, min(_MOST_FILES_A_TASK, len(unread) // (4 * run.workers)))
    tasks = chunked(unread, step)
    files: dict[bytes, File] = {}
    unsaved: dict[bytes, File] = {}
    saved_at = time.monotonic()
    with run.progress("Reading files", len(unread)) as advance:
        for finished in run.map(partial(_read_some, root), tasks):
            files |= finished
            unsaved |= finished
            run.counters["files_read"] += len(finished)
            advance(len(finished))
            if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                run.store.append(IDENTIFIED, table_of(IDENTIFIED.schema, **columns_of(unsaved)))
                unsaved, saved_at = {}, time.monotonic()
    return files


def _wait_out_clock_tick(entries: Iterable[Entry]) -> None:
    """Two writes within one tick of the file system's clock get one stamp, so a file is read after its tick."""
    newest = max(entry.changed_at for entry in entries)
    tick = 2.0 if newest.is_integer() else 0.02  # FAT counts in 2 s, and kernels in 10 ms or less
    time.sleep(min(tick, max(0.0, newest + tick - time.time())))


def _read_some(root: str, entries: list[tuple[bytes, Entry]]) -> dict[bytes, File]:
    return {raw_path: File(entry.size, entry.stamp, *_read(root, raw_path)) for raw_path, entry in entries}


def _read(root: str, raw_path: bytes) -> tuple[int | None, str | None]:
    try:
        with open_file(root, raw_path) as file:
            reason = reason_to_skip(os.fsdecode(raw_path), file.read(HEAD_BYTES))
            return (None, reason) if reason else (image_id_of(file), None)
    except OSError as error:
        return None, f"{UNREADABLE}: {cause_of(error)}"
