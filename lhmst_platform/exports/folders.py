"""The exports that make a folder for each object: links, copies, and input for COLMAP."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from lhmst_platform.collection.roots import cause_of, is_remote, local_copy
from lhmst_platform.errors import InputError
from lhmst_platform.plurals import count
from lhmst_platform.storage.spreadsheet import write_csv

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# COLMAP parts a pair at a space and takes a line that starts with # for a comment.
_UNSAFE_FOR_COLMAP = re.compile(r"[^A-Za-z0-9_.-]+")
_UNSAFE_IN_FOLDER_NAME = re.compile(r'[\s/\\:*?"<>|.\x00-\x1f-]+')


class _File(NamedTuple):
    path: str
    raw_path: bytes
    image_id: str
    root: str


class Originals:
    """Puts photos into the export, as links or copies, and remembers those that could not be had."""

    def __init__(self, roots: dict[str, str], link: bool) -> None:
        self._roots, self._link = roots, link
        self._missing: list[str] = []

    def place(self, file: _File, target: Path) -> bool:
        with ExitStack() as reading:
            try:
                source = reading.enter_context(local_copy(self._roots[file.root], file.raw_path))
                source.open("rb").close()
            except OSError as error:
                self._missing.append(f"{file.path} ({cause_of(error)})")
                return False
            if self._link and not is_remote(file.root):
                target.symlink_to(source)
            else:
                shutil.copyfile(source, target)
                os.utime(target, ns=(source.stat().st_atime_ns, source.stat().st_mtime_ns))
        return True

    def require_some(self, placed: int) -> None:
        if not placed and self._missing:
            raise InputError(f"No photo can be read, such as {self._missing[0]}. If it moved, sync it.")
        if not placed:
            raise InputError("The project has no objects to export.")

    def notices(self) -> list[str]:
        notices = []
        if self._missing:
            notices.append(f"Left out {count(len(self._missing), 'unreadable photo')}, such as {self._missing[0]}.")
        for root in filter(is_remote, self._roots if self._link else []):
            notices.append(f"Photos in {root} cannot be linked to, so any in the export are copies.")
        return notices


class _Names:
    """File names within one folder, which stay distinct where case does not count."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._last_number: dict[str, int] = defaultdict(lambda: 1)

    def claim(self, wanted: str) -> str:
        name, parts = wanted, PurePosixPath(wanted)
        while name.casefold() in self._taken:
            self._last_number[wanted] += 1
            name = f"{parts.stem[:55]}-{self._last_number[wanted]}{parts.suffix}"
        self._taken.add(name.casefold())
        return name


def write_folders(db: "DuckDBPyConnection", directory: Path, originals: Originals) -> str:
    objects = placed = 0
    for _, folder, files in _object_folders(db, directory):
        names = _Names()
        objects += 1
        for file in files:
            placed += originals.place(file, folder / names.claim(PurePosixPath(os.fsdecode(file.raw_path)).name))
    originals.require_some(placed)
    return f"{count(placed, 'photo')} of {count(objects, 'object')}"


def write_colmap(db: "DuckDBPyConnection", directory: Path, originals: Originals) -> str:
    """For each object: images/ with one file for each image, pairs.txt, and names.csv to trace the names back."""
    links = dict(
        db.execute(
            """SELECT object_id, list([image_a, image_b] ORDER BY image_a, image_b) FROM (
                   SELECT a.object_id, image_a, image_b
                   FROM edges JOIN chosen a ON a.image_id = image_a JOIN chosen b ON b.image_id = image_b
                   WHERE a.object_id = b.object_id
                   UNION
                   SELECT object_id, least(image_id, parent_id), greatest(image_id, parent_id)
                   FROM object_members WHERE parent_id IS NOT NULL AND object_id IN (SELECT object_id FROM chosen)
               ) GROUP BY object_id"""
        ).fetchall()
    )
    objects = placed = pairs = 0
    for object_id, folder, files in _object_folders(db, directory):
        (folder / "images").mkdir()
        names, name_of, origins = _Names(), {}, []
        for file in files:
            if file.image_id in name_of:
                continue
            name = names.claim(_UNSAFE_FOR_COLMAP.sub("_", PurePosixPath(file.path).name))
            if originals.place(file, folder / "images" / name):
                name_of[file.image_id] = name
                origins.append((name, file.path, file.image_id))
        lines = [f"{name_of[a]} {name_of[b]}\n" for a, b in links.get(object_id, []) if a in name_of and b in name_of]
        (folder / "pairs.txt").write_text("".join(lines))
        write_csv(folder / "names.csv", ["name", "path", "image_id"], origins)
        objects, placed, pairs = objects + 1, placed + len(origins), pairs + len(lines)
    originals.require_some(placed)
    return f"{count(placed, 'image')} and {count(pairs, 'pair')} of {count(objects, 'object')}"


def _object_folders(db: "DuckDBPyConnection", directory: Path) -> Iterator[tuple[int, Path, list[_File]]]:
    rows = db.execute(
        """SELECT object_id, any_value(name), list((path, raw_path, image_id, root) ORDER BY path, root)
           FROM chosen WHERE object_id IS NOT NULL GROUP BY object_id ORDER BY object_id"""
    ).fetchall()
    for object_id, name, files in rows:
        folder = directory / _UNSAFE_IN_FOLDER_NAME.sub("-", f"{object_id:04} {name or ''}")[:60].rstrip("-")
        folder.mkdir()
        yield object_id, folder, [_File(*file) for file in files]
