"""An image of the results must not drop out of them because its file cannot be reached when it is needed again."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from lhmst_platform.collection.files import image_files, read_files
from lhmst_platform.collection.former_ids import read_former_ids
from lhmst_platform.collection.roots import FileRef, is_remote, shown_path, shows_files
from lhmst_platform.errors import PhotosAwayError
from lhmst_platform.plurals import count
from lhmst_platform.storage.store import Store
from lhmst_platform.storage.tables import IMAGES

_NOT_SCANNED = "no sync has read it since the upgrade"


def unreachable(store: Store) -> dict[int, str]:
    """The images none of whose files is there now, with the reason. It opens no file."""
    if IMAGES.name not in store.names():
        return {}
    answers = cache(shows_files)

    def is_there(file: FileRef) -> bool:
        path = Path(file.root, os.fsdecode(file.raw_path))
        return answers(file.root) if is_remote(file.root) else os.access(path, os.R_OK)

    scanned = {file.image_id for file in read_files(store).values() if file.stamp}
    reasons = {}
    for image_id, copies in image_files(store).items():
        if not any(map(is_there, copies)):
            reasons[image_id] = "it is not there"
        elif image_id not in scanned:
            reasons[image_id] = _NOT_SCANNED
    return reasons


def refuse_to_lose(store: Store, reasons: Mapping[int, str]) -> None:
    """Raise if any of these images, which cannot be read for these reasons, was decoded before."""
    if not reasons:
        return
    known, new_ids = set(store.read(IMAGES, ["image_id"])["image_id"].to_pylist()), read_former_ids(store)
    known |= {new_ids[image_id] for image_id in known & new_ids.keys()}
    if not (lost := sorted(known & reasons.keys())):
        return
    if reasons[lost[0]] == _NOT_SCANNED:
        raise PhotosAwayError("This version of lhmst has yet to read the photos. Run `lhmst sync`.")
    root, raw_path = image_files(store)[lost[0]][0]
    raise PhotosAwayError(
        f"{count(len(lost), 'known image')} must be read again, for new settings or a new version, but cannot be, such "
        f"as {root}/{shown_path(raw_path)} ({reasons[lost[0]]}). No photo has left the results. Connect the drive and "
        "sync again, or give up what is gone with `lhmst roots drop` or --exclude."
    )
