"""Thumbnails. The gallery shows them, and edge filters compare them."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lhmst_platform.storage.atomic import write_atomically
from lhmst_platform.storage.folders import THUMBNAILS, thumbnail_path
from lhmst_platform.storage.ids import format_id, parse_id


def save_thumbnail(project_dir: Path, image_id: int, jpeg: bytes) -> None:
    path = thumbnail_path(project_dir, image_id)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, jpeg)


def images_with_thumbnails(project_dir: Path) -> set[int]:
    found = set()
    for _, _, names in os.walk(project_dir / THUMBNAILS):
        for name in names:
            with suppress(ValueError):
                found.add(parse_id(name.removesuffix(".jpg")))
    return found


def keep_only_thumbnails(project_dir: Path, image_ids: Iterable[int]) -> None:
    kept = set(map(format_id, image_ids))
    for folder in (project_dir / THUMBNAILS).glob("??/"):
        for entry in list(os.scandir(folder)):
            # A NAS adds folders of its own, and macOS files that vanish along with the one that they describe.
            if entry.name.removesuffix(".jpg") not in kept and entry.is_file():
                Path(entry).unlink(missing_ok=True)
