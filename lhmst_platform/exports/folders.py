"""The exports that make a folder of links or copies for each object."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from lhmst_platform.exports.originals import File, Names, Originals
from lhmst_platform.plurals import count

_UNSAFE_IN_FOLDER_NAME = re.compile(r'[\s/\\:*?"<>|.\x00-\x1f-]+')


def write_folders(files: list[File], directory: Path, originals: Originals) -> str:
    objects = placed = 0
    for folder, members in object_folders(files, directory):
        names = Names()
        objects += 1
        for file in sorted(members):
            placed += originals.place(file, folder / names.claim(PurePosixPath(os.fsdecode(file.raw_path)).name))
    originals.require_some(placed)
    return f"{count(placed, 'photo')} of {count(objects, 'object')}"


def object_folders(files: list[File], directory: Path) -> Iterator[tuple[Path, list[File]]]:
    by_object = defaultdict(list)
    for file in files:
        if file.object_id is not None:
            by_object[file.object_id].append(file)
    for object_id, members in sorted(by_object.items()):
        folder = directory / _UNSAFE_IN_FOLDER_NAME.sub("-", f"{object_id:04} {members[0].name or ''}")[:60].rstrip("-")
        folder.mkdir()
        yield folder, members
