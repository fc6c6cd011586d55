"""Which image each listed file holds. Only files whose stamp is new are read."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Mapping
from functools import partial

import pyarrow as pa

from lhmst_platform.collection.files import File, FileKey, columns_of, read_files
from lhmst_platform.collection.known_roots import Root
from lhmst_platform.collection.listing import Entry, Listing
from lhmst_platform.collection.roots import UNREADABLE, cause_of, file_id_of, image_id_of, is_remote, open_file
from lhmst_platform.execution.checkpoints import save_as_you_go
from lhmst_platform.execution.run import Run
from lhmst_platform.numerics.arrays import chunked
from lhmst_platform.storage.arrays import table_of
from lhmst_platform.storage.store import Table
from lhmst_platform.storage.tables import FILES
from lhmst_platform.vision.formats import HEAD_BYTES, reason_to_skip

_MOST_FILES_A_TASK = 32
_MOST_BYTES_IN_MEMORY = 32 << 20

# Files that were read by a scan that has not yet become a batch, so that a killed or refused one is not repeated.
IDENTIFIED = Table("identified", pa.schema(map(FILES.schema.field, ("root_id", "raw_path", *File._fields))))


def identify(run: Run, listings: Mapping[Root, Listing], known: Mapping[FileKey, File]) -> dict[FileKey, File]:
    """A File for each path of the listings."""
    saved, files, unread = read_files(run.store, IDENTIFIED), {}, []
    for root, listing in listings.items():
        for raw_path, entry in listing.files.items():
            key = root.root_id, raw_path
            if entry.fault:
                files[key] = File(entry.size, entry.stamp, None, None, entry.fault)
            elif (file := saved.get(key) or known.get(key)) and file.describes(entry) and not file.is_unreadable:
                files[key] = file
            else:
                unread.append((key, entry))
    locations = {root.root_id: root.location for root in listings}
    return files | _read_all(run, locations, unread) if unread else files


def _read_all(run: Run, locations: dict[int, str], unread: list[tuple[FileKey, Entry]]) -> dict[FileKey, File]:
    _wait_out_clock_tick(entry for _, entry in unread)
    tasks = chunked(unread, max(1, min(_MOST_FILES_A_TASK, len(unread) // (4 * run.workers))))
    files: dict[FileKey, File] = {}

    def save(pieces: list[dict[FileKey, File]]) -> None:
        fresh = {key: file for piece in pieces for key, file in piece.items()}
        files.update(fresh)
        run.counters["files_read"] += len(fresh)
        if len(files) < len(unread):  # the last ones are about to be stored with their batch
            run.store.append(IDENTIFIED, table_of(IDENTIFIED.schema, **columns_of(fresh)))

    save_as_you_go(run, "Reading files", len(unread), run.map(partial(_read_some, locations), tasks), save)
    return files


def _wait_out_clock_tick(entries: Iterable[Entry]) -> None:
    """Two writes within one tick of the file system's clock get one stamp, so a file is read after its tick."""
    newest = max(entry.changed_at for entry in entries)
    tick = 2.0 if newest.is_integer() else 0.02  # FAT counts in 2 s, and kernels in 10 ms or less
    time.sleep(min(tick, max(0.0, newest + tick - time.time())))


def _read_some(locations: dict[int, str], entries: list[tuple[FileKey, Entry]]) -> dict[FileKey, File]:
    return {key: File(entry.size, entry.stamp, *_read(locations[key[0]], key[1])) for key, entry in entries}


def _read(root: str, raw_path: bytes) -> tuple[int | None, int | None, str | None]:
    try:
        with open_file(root, raw_path) as file:
            if reason := reason_to_skip(os.fsdecode(raw_path), file.read(HEAD_BYTES)):
                return None, None, reason
            if not is_remote(root):
                return image_id_of(file), file_id_of(file), None
            with tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY) as copy:  # or it would be downloaded twice
                file.seek(0)
                shutil.copyfileobj(file, copy)
                return image_id_of(copy), file_id_of(copy), None
    except OSError as error:
        return None, None, f"{UNREADABLE}: {cause_of(error)}"
