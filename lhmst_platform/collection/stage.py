"""Scan the roots, and record what changed as a batch."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from lhmst_platform.collection.batches import BATCH_CHANGES, Batch, changes_between, log_batch
from lhmst_platform.collection.files import File, FileKey, by_root, columns_of, read_files
from lhmst_platform.collection.former_ids import record_former_ids, replace_ids
from lhmst_platform.collection.guards import write_folders
from lhmst_platform.collection.identification import IDENTIFIED, identify
from lhmst_platform.collection.known_roots import Root, arrange_roots, no_folder, photo_roots, record_roots
from lhmst_platform.collection.listing import Listing, list_files
from lhmst_platform.collection.reconciling import IF_GONE, MOUNT_IT, reconcile
from lhmst_platform.collection.roots import Photos, shown_path
from lhmst_platform.errors import MassRemovalError, RefusedError
from lhmst_platform.execution.run import Run
from lhmst_platform.settings.schema import Settings
from lhmst_platform.storage.arrays import table_of
from lhmst_platform.storage.folders import STORE_FOLDER
from lhmst_platform.storage.store import Store, fingerprint
from lhmst_platform.storage.tables import FILES

_MOST_NOTICES = 10


class Pending(NamedTuple):
    """How the roots differ from the last scan."""

    changes: int  # files that are new, gone or have a new stamp; a sync may find their content unchanged
    digest: str  # of the whole listing: the same for as long as the roots stay as they are
    settled: bool  # none of those files was written in the last `collection.settle_seconds`


def record_batch(run: Run, photos: Photos = None, allow_mass_removal: bool = False) -> Batch | None:
    """Bring FILES up to date with the roots. The result is None if no file was added, changed, moved or removed."""
    return scan_roots(run, arrange_roots(run.store, photos), allow_mass_removal)


def scan_roots(run: Run, roots: Sequence[Root], allow_mass_removal: bool = False) -> Batch | None:
    """These become the project's roots, so the files of any other are removed."""
    store, may_remove = run.store, allow_mass_removal or run.settings.collection.max_removed_share == 1
    listings = _list_roots(store, run.settings, roots, allow_mass_removal)
    digest = _digest(listings, run.settings)
    run.notices += _unmatched_patterns(listings)
    if store.key(FILES.name) == digest and store.info(FILES.name).get("whole"):
        record_roots(store, roots)
        return None

    before = read_files(store)
    found = identify(run, listings, before)
    new_ids = _new_ids(before, found)
    before = {key: _with_new_id(file, new_ids) for key, file in before.items()} if new_ids else before
    reconciled = reconcile(run, listings, before, found, may_remove)
    after = {(one.root.root_id, path): one.files[path] for one in reconciled for path in sorted(one.files)}
    notices, kept = [notice for one in reconciled for notice in one.notices], sum(one.kept for one in reconciled)
    run.notices += notices[:_MOST_NOTICES]
    if notices[_MOST_NOTICES:]:
        run.notices.append(f"{len(notices):,} folders in all are out of reach.")
    if kept:
        run.notices.append(f"Known files that are out of reach for now stay as they were: {kept:,}.")

    changes = changes_between(before, after)
    with store.transaction():
        if new_ids:
            record_former_ids(store, new_ids)
            replace_ids(store, [FILES.name, BATCH_CHANGES.name], new_ids)
        batch = log_batch(store, changes) if changes else None
        # Unless the scan was whole, the next one judges again, and tries again whatever this one could not read.
        is_whole = not (notices or kept or any(file.is_unreadable for file in found.values()))
        store.write(FILES, _file_rows(store, after, batch), digest, {"whole": is_whole})
        write_folders(store, {one.root.root_id: one.folders for one in reconciled})
        record_roots(store, [one.root for one in reconciled])
        store.drop([IDENTIFIED.name])
    return batch


def pending_changes(project_dir: Path, settings: Settings, photos: Photos = None) -> Pending:
    """A look that takes no lock. It raises as `record_batch` does if no root can be listed."""
    store = Store(project_dir / STORE_FOLDER)
    listings = _list_roots(store, settings, arrange_roots(store, photos))
    digest = _digest(listings, settings)
    if store.key(FILES.name) == digest:
        return Pending(0, digest, settled=True)
    known, fresh, gone = by_root(read_files(store)), [], 0
    for root, listing in listings.items():
        files = known[root.root_id]
        fresh += [
            entry for path, entry in listing.files.items() if not (path in files and files[path].describes(entry))
        ]
        gone += sum(not listing.hides(path) for path in files.keys() - listing.files.keys())
    now = time.time()
    settled = all(abs(now - entry.changed_at) >= settings.collection.settle_seconds for entry in fresh)
    return Pending(len(fresh) + gone, digest, settled)


def _list_roots(
    store: Store, settings: Settings, roots: Sequence[Root], allow_mass_removal: bool = False
) -> dict[Root, Listing]:
    """A known root that cannot be listed holds up no other."""
    known, listings = photo_roots(store), {}
    for root in roots:
        others = [other.location for other in roots if other != root]
        listings[root] = listing = list_files(
            root.location, store.directory.parent, settings.collection.exclude, others
        )
        if listing.is_missing and root.location not in known:
            raise no_folder(root.location)
        if listing.is_missing and allow_mass_removal and len(roots) == 1:
            listing.unlisted.clear()
    failed = {root: listing for root, listing in listings.items() if b"" in listing.unlisted}
    for root, listing in failed.items():
        if root.location not in known or (len(failed) == len(roots) >= len(known)):
            if not listing.is_missing:
                raise RefusedError(f"{root.location} cannot be listed: {listing.unlisted[b'']}. Nothing was changed.")
            advice = IF_GONE if len(roots) == 1 else "No other root can be listed either."
            raise MassRemovalError(
                f"The photo folder {root.location} is missing. Nothing was changed. {MOUNT_IT} {advice}"
            )
    return listings


def _digest(listings: Mapping[Root, Listing], settings: Settings) -> str:
    digests = {root.root_id: listing.digest() for root, listing in listings.items()}
    return fingerprint(digests, settings.collection.exclude)


def _unmatched_patterns(listings: Mapping[Root, Listing]) -> list[str]:
    if not listings or any(listing.unlisted for listing in listings.values()):
        return []
    unmatched = set.intersection(*(listing.exclusions.unmatched for listing in listings.values()))
    return [f'The exclude pattern "{pattern}" matches no file or folder.' for pattern in sorted(unmatched)]


def _new_ids(before: Mapping[FileKey, File], found: Mapping[FileKey, File]) -> dict[int, int]:
    """For each image whose very bytes now give another id, as they do once after an upgrade from format 1."""
    held = {file.file_id: file.image_id for file in before.values() if not file.stamp}
    pairs = ((held.get(file.file_id), file.image_id) for file in found.values())
    return {old: new for old, new in pairs if old is not None and new is not None and old != new}


def _with_new_id(file: File, new_ids: Mapping[int, int]) -> File:
    return file._replace(image_id=file.image_id and new_ids.get(file.image_id, file.image_id))


def _file_rows(store: Store, files: Mapping[FileKey, File], batch: Batch | None) -> pa.Table:
    old = store.read(FILES)
    brought_by = dict(zip(old["image_id"].to_pylist(), old["batch"].to_pylist(), strict=True)) | {None: None}
    batches = [brought_by.get(file.image_id, batch and batch.number) for file in files.values()]
    paths = [shown_path(raw_path) for _, raw_path in files]
    return table_of(FILES.schema, path=paths, batch=batches, **columns_of(files))
