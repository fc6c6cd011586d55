"""What is known of each file, and which files hold each image."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lhmst_platform.collection.known_roots import known_roots
from lhmst_platform.collection.listing import Entry
from lhmst_platform.collection.roots import UNREADABLE, FileRef
from lhmst_platform.numerics.arrays import among
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.store import Store, Table
from lhmst_platform.storage.tables import FILES

FileKey = tuple[int, bytes]  # a root's id, and a path under it


class File(NamedTuple):
    """What is known of one path: its image, or the reason that it has none."""

    size: int
    stamp: str
    image_id: int | None
    file_id: int | None
    reason: str | None

    @property
    def is_unreadable(self) -> bool:
        return self.reason is not None and self.reason.startswith(UNREADABLE)

    def describes(self, entry: Entry) -> bool:
        return self.stamp == entry.stamp and self.size == entry.size


def read_files(store: Store, table: Table = FILES) -> dict[FileKey, File]:
    rows = store.read(table)
    keys = zip(rows["root_id"].to_pylist(), rows["raw_path"].to_pylist(), strict=True)
    return dict(zip(keys, map(File, *(rows[name].to_pylist() for name in File._fields)), strict=True))


def by_root(files: Mapping[FileKey, File]) -> defaultdict[int, dict[bytes, File]]:
    grouped: defaultdict[int, dict[bytes, File]] = defaultdict(dict)
    for (root_id, raw_path), file in files.items():
        grouped[root_id][raw_path] = file
    return grouped


def columns_of(files: Mapping[FileKey, File]) -> dict[str, list]:
    fields = {name: [file[place] for file in files.values()] for place, name in enumerate(File._fields)}
    return {"root_id": [root_id for root_id, _ in files], "raw_path": [raw_path for _, raw_path in files], **fields}


def image_files(store: Store) -> dict[int, list[FileRef]]:
    """The files of each live image, in the order in which to try them: local first, and last a root that is away."""
    roots = {root.root_id: root for root in known_roots(store)}
    rows = store.read(FILES).select(["image_id", "root_id", "raw_path"]).drop_null()
    found = sorted(zip(*rows.to_pydict().values(), strict=True), key=lambda row: roots[row[1]].remoteness)
    files = defaultdict(list)
    for image_id, root_id, raw_path in found:
        files[image_id].append(FileRef(roots[root_id].location, raw_path))
    return dict(files)


def file_ids_of(store: Store, image_ids: Sequence[int]) -> list[list[int]]:
    """For each image, the distinct ids of its files, rising."""
    found = defaultdict(set)
    if image_ids:
        rows = store.read(FILES, ["image_id", "file_id"]).drop_null()
        rows = rows.filter(among(column(rows, "image_id"), np.array(image_ids, np.int64)))
        for image_id, file_id in zip(*rows.to_pydict().values(), strict=True):
            found[image_id].add(file_id)
    return [sorted(found[image_id]) for image_id in image_ids]
