"""Listing the files under a root, without opening any. A folder that fails to list is never taken for an empty one."""

import errno
import fnmatch
import hashlib
import os
import re
import stat
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from lhmst_platform.collection.roots import UNREADABLE, cause_of, file_system, is_remote, remote_errors
from lhmst_platform.errors import InputError
from lhmst_platform.settings.file import SETTINGS_FILE
from lhmst_platform.storage.folders import STORE_FOLDER
from lhmst_platform.vision.formats import UNSUPPORTED

# What operating systems, NAS boxes and archivers leave among photos.
_LITTER = [".*", "@eaDir", "@Recycle", "@Recently-Snapshot", "#recycle", "#snapshot", "$RECYCLE.BIN", "__MACOSX"]
_LITTER += ["System Volume Information", "lost+found", "Thumbs.db", "desktop.ini"]

_DANGLING = "a link that leads nowhere"

_REMOTE_LISTINGS_AT_ONCE = 16
_REMOTE_STAMPS = ("ETag", "etag", "mtime", "created")

# Takes a name and its path from the root.
_Ignores = Callable[[bytes, bytes], object]


class Entry(NamedTuple):
    size: int
    stamp: str  # changes when the file does
    changed_at: float  # seconds since the epoch
    fault: str | None = None  # why it cannot be opened


@dataclass
class Listing:
    """Paths are bytes, relative to the root, with "/". `unlisted` gives the cause for each folder that failed."""

    files: dict[bytes, Entry] = field(default_factory=dict)
    unlisted: dict[bytes, str] = field(default_factory=dict)

    def digest(self) -> str:
        lines = [b"%b\0%d\0%b" % (path, entry.size, entry.stamp.encode()) for path, entry in self.files.items()]
        return hashlib.sha256(b"\0".join(sorted([*lines, *self.unlisted]))).hexdigest()[:20]

    def hides(self, raw_path: bytes) -> bool:
        """Whether the file lies in a folder that failed to list, or behind a link that leads nowhere for now."""
        while raw_path := raw_path.rpartition(b"/")[0]:
            if raw_path in self.unlisted or (raw_path in self.files and self.files[raw_path].fault):
                return True
        return False


def list_files(root: str, project_dir: Path, exclude: list[str]) -> Listing:
    """Raises OSError if the root itself cannot be listed."""
    names = _any_of([*_LITTER, *exclude])
    paths = _any_of(pattern for pattern in exclude if "/" in pattern)

    def ignores(name: bytes, path: bytes) -> object:
        return names.match(name) or paths.match(path)

    if is_remote(root):
        return _list_remote(root, ignores)
    if root == os.path.realpath(project_dir):
        raise InputError(f"{root} cannot be both the photo folder and the project. Name another with --project.")
    return _list_local(os.fsencode(root), os.fsencode(os.path.realpath(project_dir)), ignores)


def _any_of(patterns: Iterable[str]) -> re.Pattern[bytes]:
    alternatives = "|".join(fnmatch.translate(pattern.strip("/")) for pattern in patterns)
    return re.compile(os.fsencode(alternatives or "(?!)"), re.IGNORECASE)


def _list_local(root: bytes, project_dir: bytes, ignores: _Ignores) -> Listing:
    """Each real folder is listed once. Links wait at the back of the queue, so a folder keeps its own name."""
    listing = Listing()
    visited = {project_dir, *map(os.fsencode, Path(os.fsdecode(root)).parents)}
    folders = deque([(b"", root)])
    while folders:
        prefix, real_path = folders.popleft()
        if real_path in visited:
            continue
        visited.add(real_path)
        try:
            with os.scandir(real_path) as scan:
                children = {child.name: child for child in scan}
        except OSError as error:
            if not prefix:
                raise
            listing.unlisted[prefix[:-1]] = cause_of(error)
            continue
        if prefix and children.keys() >= {SETTINGS_FILE.encode(), STORE_FOLDER.encode()}:  # another project
            continue
        for name in sorted(children):
            child, path = children[name], prefix + name
            if ignores(name, path):
                continue
            if entry := _local_entry(child):
                listing.files[path] = entry
            elif child.is_symlink():
                folders.append((path + b"/", os.path.realpath(child.path)))
            else:
                folders.appendleft((path + b"/", child.path))
    return listing


def _local_entry(child: os.DirEntry[bytes]) -> Entry | None:
    """None for a folder."""
    try:
        status = child.stat()
    except OSError as error:
        dangles = error.errno == errno.ENOENT and child.is_symlink()
        return Entry(0, f"error {error.errno}", 0.0, _DANGLING if dangles else f"{UNREADABLE}: {cause_of(error)}")
    if stat.S_ISREG(status.st_mode):
        # Editors and copiers often restore the modification time, but nothing can restore the change time.
        return Entry(status.st_size, f"{status.st_mtime_ns}:{status.st_ctime_ns}", status.st_ctime)
    return None if stat.S_ISDIR(status.st_mode) else Entry(0, "special", 0.0, f"{UNSUPPORTED}: not a regular file")


def _list_remote(root: str, ignores: _Ignores) -> Listing:
    """Folder by folder, since fsspec's own `find` passes over a failed listing in silence."""
    with remote_errors():
        system, base = file_system(root)

    def children_of(folder: str) -> list[dict[str, Any]]:
        with remote_errors():
            return system.ls(folder, detail=True)

    listing, folders = Listing(), [base]
    with ThreadPoolExecutor(_REMOTE_LISTINGS_AT_ONCE) as threads:
        while folders:
            level, folders = {folder: threads.submit(children_of, folder) for folder in folders}, []
            for folder, future in level.items():
                try:
                    children = future.result()
                except OSError as error:
                    if folder == base:
                        raise
                    listing.unlisted[_relative(folder, base)] = cause_of(error)
                    continue
                for child in children:
                    if child["name"] == base and child["type"] == "file":
                        raise NotADirectoryError(root)
                    path = _relative(child["name"], base)
                    # S3 consoles mark a folder with an empty object of the same name.
                    if path == _relative(folder, base) or ignores(path.rpartition(b"/")[2], path):
                        continue
                    if child["type"] == "directory":
                        folders.append(child["name"])
                    else:
                        listing.files[path] = _remote_entry(child)
    return listing


def _relative(name: str, base: str) -> bytes:
    return name.removeprefix(base).strip("/").encode()


def _remote_entry(child: dict[str, Any]) -> Entry:
    stamp = next((child[key] for key in _REMOTE_STAMPS if child.get(key)), child)
    modified = child.get("LastModified")
    return Entry(child["size"] or 0, str(stamp), modified.timestamp() if isinstance(modified, datetime) else 0.0)
