"""Telling photos that were deleted from photos that are away. Each root and each mount point is judged by itself."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from lhmst_platform.collection.files import File
from lhmst_platform.collection.ignoring import folders_above
from lhmst_platform.collection.listing import Folder, Listing
from lhmst_platform.storage.store import Store, Table

# Every local folder, as it was when its files were last believed.
_FOLDERS = Table(
    "folders",
    pa.schema({"root_id": pa.int32(), "raw_path": pa.binary(), "inode": pa.uint64(), "is_mount": pa.bool_()}),
    lasting=True,
)


class Absence(NamedTuple):
    """A folder whose known files must stay as they were. The root's path is empty."""

    folder: bytes
    state: str  # completes "The folder X ..."
    is_unmounted: bool


@dataclass
class Guard:
    """One root before and after a scan. `before` has only the files that hold an image."""

    listing: Listing
    folders_before: Mapping[bytes, Folder]
    before: Mapping[bytes, File]
    after: Mapping[bytes, File]
    arrived: Set[int | None]  # the images that are newly in some file of any root, and so were moved
    limit: float
    share_intact: Callable[[Sequence[bytes]], float]  # of these rewritten files, those that still show their picture

    def __post_init__(self) -> None:
        present = {file.image_id for file in self.after.values()} | set(self.arrived)
        self._gone = [path for path, file in self.before.items() if file.image_id not in present]
        self._filled = {folder for path in self.after for folder in [*folders_above(path), b""]} if self._gone else ()

    def absent_mounts(self) -> Iterator[Absence]:
        """Deleting photos leaves their folder in place. An absent drive leaves another folder there, or none."""
        gone_in = defaultdict(list)
        for path in self._gone:
            for folder in folders_above(path):
                gone_in[folder].append(path)
        # In a copy of the root every inode is new.
        is_copy = self.folders_before.get(b"") not in (None, self.listing.folders.get(b""))
        for folder, gone in sorted(gone_in.items()):
            was, now = self.folders_before.get(folder), self.listing.folders.get(folder)
            is_replaced = now is not None and was != now and not is_copy and folder not in self._filled
            is_suspect = (was is not None and was.is_mount) or is_replaced
            if is_suspect and not self.listing.exclusions.cover(folder) and (absence := self._judge(folder, gone)):
                yield absence

    def absent_root(self) -> Absence | None:
        return self._judge(b"", self._gone) if self._gone else None

    def _judge(self, folder: bytes, gone: list[bytes]) -> Absence | None:
        was, now = self.folders_before.get(folder), self.listing.folders.get(folder)
        is_unmounted = was is not None and was.is_mount and not (now and now.is_mount)
        if folder not in self._filled:
            return Absence(folder, "is empty" if now else "is missing", is_unmounted)
        prefix = folder and folder + b"/"
        known = len({file.image_id for path, file in self.before.items() if path.startswith(prefix)})
        rewritten = {self.before[path].image_id: path for path in gone if self._holds_image(path)}
        lost = len({self.before[path].image_id for path in gone} - rewritten.keys())
        if lost <= self.limit * known < lost + len(rewritten):
            lost += round(len(rewritten) * (1 - self.share_intact([*rewritten.values()])))
        if lost <= self.limit * known:
            return None
        state = "seems nearly empty, damaged, or another collection"
        return Absence(folder, f"{state}: {lost:,} of the {known:,} known images are missing", is_unmounted)

    def _holds_image(self, path: bytes) -> bool:
        return path in self.after and self.after[path].image_id is not None


def read_folders(store: Store) -> defaultdict[int, dict[bytes, Folder]]:
    folders: defaultdict[int, dict[bytes, Folder]] = defaultdict(dict)
    for root_id, raw_path, *folder in zip(*store.read(_FOLDERS).to_pydict().values(), strict=True):
        folders[root_id][raw_path] = Folder(*folder)
    return folders


def write_folders(store: Store, folders: Mapping[int, Mapping[bytes, Folder]]) -> None:
    rows = [
        {"root_id": root_id, "raw_path": raw_path, **folder._asdict()}
        for root_id, of_root in folders.items()
        for raw_path, folder in sorted(of_root.items())
    ]
    store.write(_FOLDERS, pa.Table.from_pylist(rows, _FOLDERS.schema))
