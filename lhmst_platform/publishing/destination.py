"""Writing a file or folder that the user asked for, without harming anything that exists."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from lhmst_platform.collection.ignoring import is_litter
from lhmst_platform.collection.known_roots import photo_roots_of
from lhmst_platform.collection.roots import cause_of, is_remote
from lhmst_platform.errors import InputError, LhmstError, RefusedError
from lhmst_platform.storage.folders import GALLERY_FOLDER, RESULTS_FOLDER, STORE_FOLDER

# A draft may hold copies of private photos, so what a kill leaves is in plain sight.
_DRAFT_PREFIX = "unfinished-lhmst-export-"
_DRAFT_LOCK = "in-use.lock"


@contextmanager
def creating(destination: Path, project_dir: Path, folder: bool = False) -> Iterator[Path]:
    """A path to write at, which becomes `destination` once it is whole. Only an empty folder is ever replaced."""
    target = Path(os.path.realpath(destination))
    try:
        _refuse_protected(destination, target, project_dir)
        if target == Path.cwd():
            raise InputError("The destination is the working folder. Name a new file or folder inside it.")
        _refuse_existing(destination, target, folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        _delete_abandoned_drafts(target.parent)
        with (
            tempfile.TemporaryDirectory(prefix=_DRAFT_PREFIX, dir=target.parent) as scratch,
            FileLock(Path(scratch, _DRAFT_LOCK)),
        ):
            draft = Path(scratch, "draft", target.name)
            (draft if folder else draft.parent).mkdir(parents=True)
            yield draft
            _refuse_existing(destination, target, folder)  # a long export gives others time to take the name
            draft.rename(target)
    except OSError as error:
        raise LhmstError(f"{destination} could not be written: {cause_of(error)}.") from error


def _refuse_existing(destination: Path, target: Path, folder: bool) -> None:
    if os.path.lexists(destination) and not (folder and target.is_dir() and not any(target.iterdir())):
        raise RefusedError(f"{destination} exists, and nothing is overwritten. Delete it or choose another name.")


def _refuse_protected(destination: Path, target: Path, project_dir: Path) -> None:
    for root in photo_roots_of(project_dir):
        for place in [] if is_remote(root) else _places_read(Path(root)):
            if is_inside(target, place) or (not place.exists() and is_inside(place, target)):
                way = "" if place == Path(root) else f" through a link to {place}"
                raise RefusedError(f"{destination} is inside the photo folder {root}{way}, which is only ever read.")
    if any(is_inside(target, project_dir / name) for name in (STORE_FOLDER, RESULTS_FOLDER, GALLERY_FOLDER)):
        raise RefusedError(f"{destination} is inside a folder that each sync tidies. Choose another place.")


def is_inside(path: Path, folder: Path) -> bool:
    """By the folders' identity, which no letter case, Unicode form or second mount disguises. `path` is resolved."""
    if not folder.exists():  # as on a drive that is away, where only the name can tell
        return Path(str(path).casefold()).is_relative_to(str(folder).casefold())
    return any(above.exists() and above.samefile(folder) for above in [path, *path.parents])


def _places_read(root: Path) -> Iterator[Path]:
    """The root, and the folders and missing places that the links in it lead to. As in a scan, its parents are none."""
    yield root
    seen, waiting = {root, *root.parents}, [root]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as children:
            for child in children:
                if child.is_symlink() or child.is_dir():
                    place = Path(os.path.realpath(child) if child.is_symlink() else child)
                    if place in seen or is_litter(os.fsencode(child.name)) or os.path.isfile(place):  # noqa: PTH113
                        continue
                    seen.add(place)
                    waiting.append(place)
                    if child.is_symlink():
                        yield place


def _delete_abandoned_drafts(folder: Path) -> None:
    for lock in folder.glob(f"{_DRAFT_PREFIX}*/{_DRAFT_LOCK}"):
        # A draft that is in use, or another user's, is none of our business. filelock's Timeout is an OSError.
        with suppress(OSError), FileLock(lock, timeout=0):
            shutil.rmtree(lock.parent)
