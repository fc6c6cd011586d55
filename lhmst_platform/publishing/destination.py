"""Writing a file or folder that the user asked for, without harming anything that exists."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lhmst_platform.collection.known_roots import photo_roots_of
from lhmst_platform.collection.roots import cause_of, is_remote
from lhmst_platform.errors import InputError, LhmstError, RefusedError
from lhmst_platform.storage.folders import GALLERY_FOLDER, RESULTS_FOLDER, STORE_FOLDER


@contextmanager
def creating(destination: Path, project_dir: Path, folder: bool = False) -> Iterator[Path]:
    """A path to write at, which becomes `destination` once it is whole. Only an empty folder is ever replaced."""
    target = destination.resolve()
    for root in photo_roots_of(project_dir):
        if not is_remote(root) and target.is_relative_to(Path(root).resolve()):
            raise RefusedError(f"{destination} is inside the photo folder {root}, which is only ever read.")
    tidied = STORE_FOLDER, RESULTS_FOLDER, GALLERY_FOLDER
    if any(target.is_relative_to((project_dir / name).resolve()) for name in tidied):
        raise RefusedError(f"{destination} is inside a folder that each sync tidies. Choose another place.")
    try:
        if target == Path.cwd():
            raise InputError("The destination is the working folder. Name a new file or folder inside it.")
        if os.path.lexists(destination) and not (folder and target.is_dir() and not any(target.iterdir())):
            raise RefusedError(f"{destination} exists, and nothing is overwritten. Delete it or choose another name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".lhmst-", dir=target.parent) as scratch:
            draft = Path(scratch, target.name)
            if folder:
                draft.mkdir()
            yield draft
            draft.rename(target)
    except OSError as error:
        raise LhmstError(f"{destination} could not be written: {cause_of(error)}.") from error
