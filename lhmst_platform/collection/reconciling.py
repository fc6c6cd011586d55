"""From what a scan found to what is recorded: known files that are out of reach stay as they were."""

from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from lhmst_platform.collection.files import File, FileKey, by_root
from lhmst_platform.collection.guards import Absence, Guard, read_folders
from lhmst_platform.collection.ignoring import folders_above
from lhmst_platform.collection.known_roots import Root, photo_roots
from lhmst_platform.collection.listing import Folder, Listing
from lhmst_platform.collection.rewritten import share_intact
from lhmst_platform.collection.roots import shown_path
from lhmst_platform.errors import MassRemovalError
from lhmst_platform.execution.run import Run

MOUNT_IT = "If a drive is not mounted, mount it and sync again."
IF_GONE = "If the photos are really gone, sync with --allow-mass-removal."

_NO_FILE = File(0, "", None, None, None)


class Reconciled(NamedTuple):
    root: Root
    files: dict[bytes, File]
    folders: dict[bytes, Folder]
    notices: list[str]
    kept: int  # known files that are out of reach


def reconcile(
    run: Run,
    listings: Mapping[Root, Listing],
    before: Mapping[FileKey, File],
    found: Mapping[FileKey, File],
    may_remove: bool,
) -> list[Reconciled]:
    """Raises MassRemovalError for the only root, or for one in a new place. Any other is taken to be away."""
    arrived = {file.image_id for key, file in found.items() if file.image_id != (before.get(key) or _NO_FILE).image_id}
    locations, folders, known, files = photo_roots(run.store), read_folders(run.store), by_root(before), by_root(found)
    reconciled = []
    for root, listing in listings.items():
        scan = _Scan(run, root, listing, folders[root.root_id], known[root.root_id], files[root.root_id], arrived)
        scan.hold([mount for mount in scan.guard().absent_mounts() if mount.is_unmounted or not may_remove])
        whole = None if may_remove and len(listings) == 1 else scan.guard().absent_root()
        if whole and (whole.is_unmounted or not may_remove):
            if root.location not in locations:
                raise _refusal(root, whole, "To read it as well as the known photos, use `lhmst roots add`.")
            if len(listings) == 1:
                raise _refusal(root, whole, MOUNT_IT)
            scan.hold([whole])
        reconciled.append(scan.result())
    return reconciled


@dataclass
class _Scan:
    run: Run
    root: Root
    listing: Listing
    folders_before: Mapping[bytes, Folder]
    known: Mapping[bytes, File]
    found: dict[bytes, File]
    arrived: Set[int | None]

    def __post_init__(self) -> None:
        self._images = {path: file for path, file in self.known.items() if file.image_id is not None}
        self._absent: dict[bytes, Absence] = {}
        self._kept = {path: file for path, file in self.known.items() if self._is_out_of_reach(path)}

    def guard(self) -> Guard:
        limit = self.run.settings.collection.max_removed_share
        intact = partial(share_intact, self.run, self.root.location, self._images)
        files = self.found | self._kept
        return Guard(self.listing, self.folders_before, self._images, files, self.arrived, limit, intact)

    def hold(self, absences: list[Absence]) -> None:
        """What lies in the place of an absent drive is not believed either."""
        if absences:
            self._absent |= {absence.folder: absence for absence in absences}
            self._kept |= {path: file for path, file in self.known.items() if self._lies_in(path, self._absent)}
            self.found = {path: file for path, file in self.found.items() if not self._lies_in(path, self._absent)}

    def result(self) -> Reconciled:
        listing, absent = self.listing, self._absent
        unseen = (
            absent.keys() | listing.unlisted.keys() | {path for path, entry in listing.files.items() if entry.fault}
        )
        folders = {path: folder for path, folder in listing.folders.items() if not self._lies_in(path, absent)}
        folders |= {path: folder for path, folder in self.folders_before.items() if self._lies_in(path, unseen)}
        outermost = [
            absence
            for folder, absence in absent.items()
            if not (folder and self._lies_in(folder.rpartition(b"/")[0], absent))
        ]
        notices = [*map(self._unlisted, listing.unlisted), *map(self._held, outermost)]
        root = self.root._replace(away=b"" in unseen)
        return Reconciled(root, self.found | self._kept, folders, notices, len(self._kept))

    def _is_out_of_reach(self, path: bytes) -> bool:
        if path not in self.found:
            return self.listing.hides(path) and not self.listing.exclusions.cover(path)
        return path in self._images and (self.found[path].is_unreadable or self.listing.files[path].is_away)

    def _lies_in(self, path: bytes, folders: Collection[bytes]) -> bool:
        is_inside = bool(folders) and any(folder in folders for folder in [path, *folders_above(path), b""])
        return is_inside and not self.listing.exclusions.cover(path)

    def _unlisted(self, folder: bytes) -> str:
        if self.listing.is_missing:
            return self._held(Absence(folder, "is missing", is_unmounted=True))
        return f"The folder {self._shown(folder)} cannot be listed: {self.listing.unlisted[folder]}."

    def _held(self, absence: Absence) -> str:
        forget = "sync with --exclude and its path" if absence.folder else "use `lhmst roots drop`"
        advice = f"If it is gone for good, {forget}." if absence.is_unmounted else IF_GONE
        return f"The folder {self._shown(absence.folder)} {absence.state}. Its photos stay. {MOUNT_IT} {advice}"

    def _shown(self, folder: bytes) -> str:
        return f"{self.root.location}/{shown_path(folder)}" if folder else self.root.location


def _refusal(root: Root, absence: Absence, advice: str) -> MassRemovalError:
    return MassRemovalError(
        f"The photo folder {root.location} {absence.state}. Nothing was changed. {advice} {IF_GONE}"
    )
