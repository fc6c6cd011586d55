"""Listing the files under a root, without opening any. A folder that fails to list is never taken for an empty one."""

import errno
import hashlib
import os
import stat
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from lhmst_platform.collection.ignoring import Exclusions, folders_above, is_litter, is_managers_folder
from lhmst_platform.collection.roots import UNREADABLE, cause_of, file_system, is_remote, remote_errors, shows_files
from lhmst_platform.errors import InputError
from lhmst_platform.settings.file import SETTINGS_FILE
from lhmst_platform.storage.folders import STORE_FOLDER
from lhmst_platform.vision.formats import UNSUPPORTED

_DANGLING = "a link that leads nowhere"
_REMOTE_LISTINGS_AT_ONCE = 16


class Entry(NamedTuple):
    size: int
    stamp: str  # changes when the file does
    changed_at: float  # seconds since the epoch
    fault: str | None = None  # why it cannot be opened
    is_away: bool = False  # a link into a folder that is missing or empty, as on a drive that is not mounted


class Folder(NamedTuple):
    """What tells a folder from the empty one that its drive leaves behind."""

    inode: int
    is_mount: bool


@dataclass
class Listing:
    """Paths are bytes, relative to the root, with "/". `unlisted` gives the cause for each folder that failed.

    The root's own path is empty. `folders` has the local ones that were listed.
    """

    exclusions: Exclusions
    files: dict[bytes, Entry] = field(default_factory=dict)
    folders: dict[bytes, Folder] = field(default_factory=dict)
    unlisted: dict[bytes, str] = field(default_factory=dict)
    is_missing: bool = False

    def digest(self) -> str:
        lines = [b"%b\0%d\0%b" % (path, entry.size, entry.stamp.encode()) for path, entry in self.files.items()]
        lines += [b"%b/%d %d" % (path, *folder) for path, folder in self.folders.items()]
        return hashlib.sha256(b"\0".join(sorted([*lines, *self.unlisted]))).hexdigest()[:20]

    def ignores(self, raw_path: bytes) -> bool:
        return is_litter(raw_path) or self.exclusions.match(raw_path)

    def hides(self, raw_path: bytes) -> bool:
        """Whether the file lies in a folder that failed to list, or behind a link that leads nowhere for now."""
        return any(
            folder in self.unlisted or (folder in self.files and self.files[folder].fault)
            for folder in [*folders_above(raw_path), b""]
        )


def list_files(root: str, project_dir: Path, exclude: Sequence[str], other_roots: Sequence[str] = ()) -> Listing:
    listing = Listing(Exclusions(exclude, root))
    if is_remote(root):
        _list_remote(root, listing)
    elif root == os.path.realpath(project_dir):
        raise InputError(f"{root} cannot be both the photo folder and the project. Name another with --project.")
    else:
        _list_local(root, [os.path.realpath(project_dir), *other_roots], listing)
    return listing


def _list_local(root: str, not_entered: Sequence[str], listing: Listing) -> None:
    """Each real folder is listed once. Links wait at the back of the queue, so a folder keeps its own name."""
    visited = {*map(os.fsencode, not_entered), *map(bytes, Path(root).parents)}
    folders = deque([(b"", os.fsencode(root))])
    while folders:
        prefix, real_path = folders.popleft()
        if real_path in visited:
            continue
        visited.add(real_path)
        try:
            with os.scandir(real_path) as scan:
                children = {child.name: child for child in scan}
            own, parent = os.stat(real_path), os.stat(real_path.rpartition(b"/")[0] or b"/")  # noqa: PTH116
        except OSError as error:
            listing.unlisted[prefix[:-1]] = cause_of(error)
            listing.is_missing = not prefix and isinstance(error, FileNotFoundError | NotADirectoryError)
            continue
        if prefix and children.keys() >= {SETTINGS_FILE.encode(), STORE_FOLDER.encode()}:  # another project
            continue
        listing.folders[prefix[:-1]] = Folder(own.st_ino, own.st_dev != parent.st_dev)
        for name in sorted(children):
            child, path = children[name], prefix + name
            if listing.ignores(path):
                continue
            if entry := _local_entry(child):
                listing.files[path] = entry
            elif is_managers_folder(root, path):
                continue
            elif child.is_symlink():
                folders.append((path + b"/", os.path.realpath(child.path)))
            else:
                folders.appendleft((path + b"/", child.path))


def _local_entry(child: os.DirEntry[bytes]) -> Entry | None:
    """None for a folder."""
    try:
        status = child.stat()
    except OSError as error:
        if error.errno != errno.ENOENT or not child.is_symlink():
            return Entry(0, f"error {error.errno}", 0.0, f"{UNREADABLE}: {cause_of(error)}")
        is_away = not shows_files(os.fsdecode(os.path.realpath(child.path).rpartition(b"/")[0]))
        return Entry(0, "dangling", 0.0, _DANGLING, is_away)
    if stat.S_ISREG(status.st_mode):
        # Editors and copiers often restore the modification time, but nothing can restore the change time.
        return Entry(status.st_size, f"{status.st_mtime_ns}:{status.st_ctime_ns}", status.st_ctime)
    return None if stat.S_ISDIR(status.st_mode) else Entry(0, "special", 0.0, f"{UNSUPPORTED}: not a regular file")


def _list_remote(root: str, listing: Listing) -> None:
    """By S3's own call. fsspec's `find` passes over a failed listing in silence, and its `ls` over keys with "//"."""
    system, base = file_system(root)
    bucket, _, top = f"{base}/".partition("/")

    def pages_of(prefix: str) -> list[dict[str, Any]]:
        request, pages = {"Bucket": bucket, "Prefix": prefix, "Delimiter": "/"}, []
        while True:
            with remote_errors():
                pages.append(system.call_s3("list_objects_v2", **request))
            if not pages[-1].get("IsTruncated"):
                return pages
            request["ContinuationToken"] = pages[-1]["NextContinuationToken"]

    prefixes = [top]
    with ThreadPoolExecutor(_REMOTE_LISTINGS_AT_ONCE) as threads:
        while prefixes:
            level, prefixes = {prefix: threads.submit(pages_of, prefix) for prefix in prefixes}, []
            for prefix, future in level.items():
                try:
                    pages = future.result()
                    if top and prefix == top and not (pages[0].get("Contents") or pages[0].get("CommonPrefixes")):
                        raise FileNotFoundError("no key has this prefix")
                except OSError as error:
                    listing.unlisted[prefix.removeprefix(top)[:-1].encode()] = cause_of(error)
                    listing.is_missing = prefix == top and isinstance(error, FileNotFoundError)
                    continue
                for page in pages:
                    inner = (folder["Prefix"] for folder in page.get("CommonPrefixes", []))
                    for key in inner:
                        path = key.removeprefix(top)[:-1].encode()
                        if not (listing.ignores(path) or is_managers_folder(root, path)):
                            prefixes.append(key)
                    for found in page.get("Contents", []):
                        path = found["Key"].removeprefix(top).encode()
                        # S3 consoles mark a folder with an empty object whose key ends with the slash.
                        if found["Key"] != prefix and not listing.ignores(path):
                            listing.files[path] = Entry(found["Size"], found["ETag"], found["LastModified"].timestamp())
