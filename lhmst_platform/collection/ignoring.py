"""Which files and folders a scan passes over: litter, and what the setting `collection.exclude` matches."""

import fnmatch
import glob
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from lhmst_platform.collection.roots import is_remote

# What operating systems, NAS boxes and archivers leave among photos.
_LITTER = [".*", "@eaDir", "@Recycle", "@Recently-Snapshot", "#recycle", "#snapshot", "$RECYCLE.BIN", "__MACOSX"]
_LITTER += ["System Volume Information", "lost+found", "Thumbs.db", "desktop.ini"]
# Where photo managers keep their previews and books. Each would make every photo an object with its own copies.
_LITTER += ["*.lrdata", "*.lrcat-data", "iPod Photo Cache", "@__thumb", "NKSC_PARAM", "Picasa.ini", "ehthumbs*.db"]
_LITTER_NAME = re.compile(os.fsencode("|".join(map(fnmatch.translate, _LITTER))), re.IGNORECASE)

# The same, where the folder's name alone would not tell.
_MANAGERS_FOLDERS = {
    r"[^/]*\.photoslibrary": r"(scopes/[^/]+/)?(resources|private|internal|external|database|thumbnails|previews)",
    r"[^/]*\.(photo|migratedphoto|ap)library|iphoto library": r"thumbnails|previews|database|data(\.noindex)?",
    r"captureone|[^/]*\.cocatalog": r"cache|settings\d*",
    r"[^/]*\.lrlibrary": r"[0-9a-f]{32}/(previews|proxies)",  # Lightroom
    r"thumbs|encoded-video": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",  # immich
    r"appdata_\w+": r"preview",  # Nextcloud
    r"storage": r"cache/thumbnails",  # PhotoPrism
    r"m4root": r"thmbnl",  # Sony's cameras
}
_MANAGERS_FOLDER = re.compile(
    "|".join(f"/({outer})/({inner})$" for outer, inner in _MANAGERS_FOLDERS.items()).encode(), re.IGNORECASE
)

# A whole name in brackets, such as [Private], is no class of letters unless it consists of ranges, as [a-f] does.
_NAME_IN_BRACKETS = re.compile(r"(?<![^/\0])\[(?!!?(?:.-.)+\])[^]/]*\](?![^/])")


def is_litter(path: bytes) -> bool:
    """`path` is relative to the root."""
    return _LITTER_NAME.match(path.rpartition(b"/")[2]) is not None


def is_managers_folder(root: str, path: bytes) -> bool:
    """The root may be the manager's library itself."""
    return _MANAGERS_FOLDER.search(b"/%b/%b" % (os.fsencode(root.rpartition("/")[2]), path)) is not None


class Exclusions:
    """The patterns, as they apply under one root. A pattern excludes whatever any fair reading of it matches."""

    def __init__(self, patterns: Sequence[str], root: str) -> None:
        readings = {pattern: list(_readings(pattern, root)) for pattern in patterns}
        self._each = {pattern: _any_of(found) for pattern, found in readings.items()}
        self._any = _any_of(reading for found in readings.values() for reading in found)
        self.unmatched = set(patterns)

    def match(self, path: bytes) -> bool:
        if not self._each or not _fits(self._any, text := _folded(os.fsdecode(path))):
            return False
        self.unmatched -= {pattern for pattern in self.unmatched if _fits(self._each[pattern], text)}
        return True

    def cover(self, path: bytes) -> bool:
        """Whether they match the path, or a folder that it lies in."""
        return any(map(self.match, [path, *folders_above(path)])) if self._each else False


def folders_above(path: bytes) -> Iterator[bytes]:
    """Innermost first, without the root."""
    while path := path.rpartition(b"/")[0]:
        yield path


def _fits(readings: re.Pattern[str], path: str) -> bool:
    """A reading that starts with a slash is for the whole path, and any other for the last name."""
    return bool(readings.match(f"/{path}") or readings.match("\0" + path.rpartition("/")[2]))


def _readings(typed: str, root: str) -> Iterator[str]:
    for spelling in {typed, typed.strip().replace("\\", "/")}:
        for place in {_folded(place) for place in _places(spelling, root)}:
            yield place.replace("[", "[[]")
            yield _NAME_IN_BRACKETS.sub(lambda name: glob.escape(name[0]), place)


def _places(pattern: str, root: str) -> Iterator[str]:
    """Each starts with "/" for a path from the root, or with NUL, which no name holds, for a name anywhere."""
    whole = os.path.expanduser(pattern.removeprefix("file://"))  # noqa: PTH111
    if is_remote(whole) or whole.startswith("/"):
        for spelling in {
            whole,
            whole if is_remote(whole) else os.path.realpath(whole),
            _through_real_root(whole, root),
        }:
            if _folded(spelling).startswith(prefix := _folded(root.rstrip("/") + "/")):
                yield "/" + _folded(spelling).removeprefix(prefix).rstrip("/")
    names = [name for name in pattern.split("/") if name not in ("", ".")]
    if "/" not in pattern:
        yield "\0" + pattern
    elif names:
        yield "/" + "/".join(names)
        if len(names) == 1 and not pattern.startswith(("/", "./")):  # as the shell completes a folder's name
            yield "\0" + names[0]
        if names[1:] and (names[0] == "**" or _folded(names[0]) == _folded(root.rpartition("/")[2])):
            yield "/" + "/".join(names[1:])


def _through_real_root(path: str, root: str) -> str:
    """The path may reach the root through a link, and go on through another that leaves the root."""
    names = path.split("/")
    for end in range(2, len(names)):
        if os.path.realpath("/".join(names[:end])) == root:
            return "/".join([root, *names[end:]])
    return path


def _any_of(readings: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, sorted(set(readings)))) or "(?!)")


def _folded(text: str) -> str:
    return (
        text.lower() if text.isascii() else unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())
    )
