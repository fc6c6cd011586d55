"""Scan the photo root, and record what changed as a batch."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from lhmst_platform.collection.batches import Batch, changes_between, log_batch
from lhmst_platform.collection.identification import IDENTIFIED, File, columns_of, identify, read_files
from lhmst_platform.collection.listing import Listing, list_files
from lhmst_platform.collection.roots import absolute_root, cause_of, is_remote, shown_path
from lhmst_platform.errors import InputError, RefusedError
from lhmst_platform.execution.run import Run
from lhmst_platform.settings.schema import Settings
from lhmst_platform.storage.arrays import table_of
from lhmst_platform.storage.folders import STORE_FOLDER
from lhmst_platform.storage.store import Store
from lhmst_platform.storage.tables import FILES

_MASS_REMOVAL_ADVICE = (
    "Nothing was changed. If a drive is not mounted, mount it and sync again. If the photos are really gone, sync "
    "with --allow-mass-removal."
)
_MOST_NOTICES = 10


class Pending(NamedTuple):
    """How the root differs from the last scan."""

    changes: int  # files that are new, gone or have a new stamp; a sync may find their content unchanged
    digest: str  # of the whole listing: the same for as long as the root stays as it is
    settled: bool  # none of those files was written in the last `collection.settle_seconds`


def record_batch(run: Run, root: str, allow_mass_removal: bool = False) -> Batch | None:
    """Bring FILES up to date with the root. The result is None if no file was added, changed, moved or removed."""
    store, root = run.store, absolute_root(root)
    listing = _list_root(store, run.settings, root, allow_mass_removal)
    digest, whereabouts = listing.digest(), _whereabouts(store, root)
    if store.key(FILES.name) == digest:
        store.set_parts(FILES.name, store.parts(FILES.name), digest, whereabouts)
        return None

    before = read_files(store)
    after = identify(run, root, listing, before)
    unreadable = {raw_path for raw_path, file in after.items() if file.is_unreadable}
    kept = {
        raw_path: file
        for raw_path, file in before.items()
        if (file.image_id is not None if raw_path in unreadable else raw_path not in after and listing.hides(raw_path))
    }
    run.notices += _notices(listing, len(kept))
    after = dict(sorted((after | kept).items()))
    if not allow_mass_removal:
        _refuse_mass_removal(before, after, root, run.settings.collection.max_removed_share)

    changes = changes_between(before, after)
    with store.transaction():
        batch = log_batch(store, changes) if changes else None
        # Without a key, the next sync tries again whatever this one could not read.
        key = "" if unreadable or kept or listing.unlisted else digest
        store.write(FILES, _file_rows(store, after, batch), key, whereabouts)
        store.drop([IDENTIFIED.name])
    return batch


def pending_changes(project_dir: Path, settings: Settings, root: str) -> Pending:
    """A look that takes no lock and opens no photo. It raises as `record_batch` does if the root cannot be listed."""
    store = Store(project_dir / STORE_FOLDER)
    listing = _list_root(store, settings, absolute_root(root))
    digest = listing.digest()
    if store.key(FILES.name) == digest:
        return Pending(0, digest, settled=True)
    known = read_files(store)
    fresh = [entry for path, entry in listing.files.items() if not (path in known and known[path].describes(entry))]
    gone = sum(not listing.hides(raw_path) for raw_path in known.keys() - listing.files.keys())
    now = time.time()
    settled = all(abs(now - entry.changed_at) >= settings.collection.settle_seconds for entry in fresh)
    return Pending(len(fresh) + gone, digest, settled)


def photo_root(store: Store) -> str | None:
    """Where the photos were last found. If they have since been moved or copied along with the project, there."""
    recorded = store.info(FILES.name)
    if "from_project" in recorded:
        alongside = os.path.normpath(store.directory.parent.resolve() / recorded["from_project"])
        if alongside != recorded["root"]:
            some_paths = store.read(FILES)["raw_path"][:100].to_pylist()
            if any(os.path.lexists(Path(alongside, os.fsdecode(raw_path))) for raw_path in some_paths):
                return alongside
    return recorded.get("root")


def check_root(root: str) -> None:
    """Refuse a mistyped root before a project is made for it."""
    root = absolute_root(root)
    if not is_remote(root) and not Path(root).is_dir():
        raise _no_folder(root)


def _no_folder(root: str) -> InputError:
    return InputError(f"There is no folder {root}. Name the folder that holds the photos.")


def _whereabouts(store: Store, root: str) -> dict[str, str]:
    if is_remote(root):
        return {"root": root}
    return {"root": root, "from_project": os.path.relpath(root, store.directory.parent.resolve())}


def _list_root(store: Store, settings: Settings, root: str, allow_mass_removal: bool = False) -> Listing:
    try:
        return list_files(root, store.directory.parent, settings.collection.exclude)
    except (FileNotFoundError, NotADirectoryError) as error:
        if root != photo_root(store):
            raise _no_folder(root) from error
        if not allow_mass_removal:
            raise RefusedError(f"The photo folder {root} is missing. {_MASS_REMOVAL_ADVICE}") from error
        return Listing()
    except OSError as error:
        raise RefusedError(f"{root} cannot be listed: {cause_of(error)}. Nothing was changed.") from error


def _notices(listing: Listing, kept: int) -> list[str]:
    notices = [
        f"The folder {shown_path(folder)} cannot be listed: {cause}." for folder, cause in listing.unlisted.items()
    ]
    if len(notices) > _MOST_NOTICES:
        notices[_MOST_NOTICES:] = [f"{len(notices):,} folders in all cannot be listed."]
    if kept:
        notices.append(f"Known files that are out of reach for now stay as they were: {kept:,}.")
    return notices


def _refuse_mass_removal(before: Mapping[bytes, File], after: Mapping[bytes, File], root: str, limit: float) -> None:
    """An image whose file now holds another was edited, which is no removal."""
    known = {file.image_id for file in before.values()} - {None}
    edited = {file.image_id for path, file in before.items() if path in after and after[path].image_id is not None}
    lost = known - edited - {file.image_id for file in after.values()}
    if len(lost) > limit * len(known):
        state = "is empty" if not after else "seems nearly empty, or is another collection"
        raise RefusedError(
            f"The photo folder {root} {state}: {len(lost):,} of the {len(known):,} known images are missing. "
            + _MASS_REMOVAL_ADVICE
        )


def _file_rows(store: Store, files: Mapping[bytes, File], batch: Batch | None) -> pa.Table:
    old = store.read(FILES)
    brought_by = dict(zip(old["image_id"].to_pylist(), old["batch"].to_pylist(), strict=True)) | {None: None}
    batches = [brought_by.get(file.image_id, batch and batch.number) for file in files.values()]
    return table_of(FILES.schema, path=list(map(shown_path, files)), batch=batches, **columns_of(files))


def photo_root_of(project_dir: Path) -> str:
    """Where the photos are now, which after a move of the project may not be where the results say."""
    return photo_root(Store(project_dir / STORE_FOLDER)) or ""
