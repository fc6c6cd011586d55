"""The roots of a project: where each is now, and what the folders named in a command mean for them."""

import os
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from lhmst_platform.collection.roots import Photos, absolute_roots, file_id_of, image_id_of, is_remote, open_file
from lhmst_platform.errors import InputError
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.folders import STORE_FOLDER
from lhmst_platform.storage.store import Store
from lhmst_platform.storage.tables import FILES

ROOTS = "roots"

_SAMPLE_FILES = 12


class Root(NamedTuple):
    root_id: int  # counts from 1, and stays when the root moves
    location: str
    away: bool = False  # at the last scan

    @property
    def remoteness(self) -> int:
        return 2 * self.away + is_remote(self.location)


def known_roots(store: Store) -> list[Root]:
    """Each is where it was last found, unless its photos have since been moved or copied along with the project."""
    roots = []
    for recorded in store.info(ROOTS).get("roots", []):
        root = Root(recorded["root_id"], recorded["location"], recorded["away"])
        if recorded["from_project"]:
            alongside = os.path.normpath(store.directory.parent.resolve() / recorded["from_project"])
            if alongside != root.location and _holds_photos_of(store, root, alongside):
                root = root._replace(location=alongside)
        roots.append(root)
    return roots


def dropped_roots(store: Store) -> list[Root]:
    """The log of batches still speaks of them."""
    return [Root(*root) for root in store.info(ROOTS).get("dropped", [])]


def photo_roots(store: Store) -> list[str]:
    return [root.location for root in known_roots(store)]


def photo_roots_of(project_dir: Path) -> list[str]:
    """Where the photos are now, which after a move of the project may not be where the results say."""
    return photo_roots(Store(project_dir / STORE_FOLDER))


def record_roots(store: Store, roots: Sequence[Root]) -> None:
    staying, project_dir = {root.root_id for root in roots}, store.directory.parent.resolve()
    earlier = store.info(ROOTS).get("roots", [])
    dropped = [[root["root_id"], root["location"]] for root in earlier if root["root_id"] not in staying]
    recorded = [
        root._asdict()
        | {"from_project": None if is_remote(root.location) else os.path.relpath(root.location, project_dir)}
        for root in roots
    ]
    info = {"roots": recorded, "dropped": store.info(ROOTS).get("dropped", []) + dropped}
    store.set_parts(ROOTS, [], info=info, lasting=True)


def find_root(store: Store, reference: str | os.PathLike[str]) -> Root:
    """By its location, or else by the number that `lhmst roots` shows."""
    roots, text = known_roots(store), os.fspath(reference)
    found = [root for root in roots if text in (root.location, str(root.root_id))]
    found = found or [root for root in roots if [root.location] == absolute_roots(text)]
    if not found:
        raise InputError(f"{text} is no root of this project. Its roots are: {_listed(roots)}.")
    return found[0]


def arrange_roots(store: Store, photos: Photos) -> list[Root]:
    """The roots after a command has named `photos`. A known root that it leaves out stays.

    A new folder is added if every known root is named too. Otherwise it must be the new place of one that is not.
    """
    roots, named = {root.root_id: root for root in known_roots(store)}, absolute_roots(photos)
    unnamed = [root for root in roots.values() if root.location not in named]
    new = [location for location in named if all(location != root.location for root in roots.values())]
    for location in list(new):
        # With one candidate, the guard against mass removal judges whether it is the same collection.
        sole = len(new) == len(unnamed) == 1
        if moved := next((root for root in unnamed if sole or _holds_photos_of(store, root, location)), None):
            roots[moved.root_id] = moved._replace(location=location)
            unnamed.remove(moved)
            new.remove(location)
    if new and unnamed:
        check_roots(new)
        raise InputError(
            f"{new[0]} is no root of this project, which reads {_listed(list(roots.values()))}. Add it with "
            "`lhmst roots add`, or if it is the new place of a root, use `lhmst roots move`."
        )
    first_id = max([0, *roots, *(root.root_id for root in dropped_roots(store))]) + 1
    arranged = [*roots.values(), *(Root(root_id, location) for root_id, location in enumerate(new, first_id))]
    _refuse_nesting([root.location for root in arranged])
    return arranged


def check_roots(locations: Sequence[str]) -> None:
    """Refuse mistyped roots before a project is made for them."""
    for location in locations:
        if not is_remote(location) and not Path(location).is_dir():
            raise no_folder(location)
    _refuse_nesting(locations)


def no_folder(location: str) -> InputError:
    return InputError(f"There is no folder {location}. Name the folder that holds the photos.")


def _refuse_nesting(locations: Sequence[str]) -> None:
    for outer, inner in combinations(sorted(locations, key=len), 2):
        if inner.startswith(outer.rstrip("/") + "/"):
            raise InputError(f"{inner} is inside the root {outer}, so its files would count twice. Keep one of them.")


def _holds_photos_of(store: Store, root: Root, location: str) -> bool:
    """By the content of a sample, since every camera names its files alike."""
    if not is_remote(location) and not Path(location).is_dir():
        return False
    files = store.read(FILES)
    files = files.filter(column(files, "root_id") == root.root_id)
    files = files.select(["raw_path", "image_id", "file_id"]).drop_null()
    sample = files.sort_by("image_id")[:_SAMPLE_FILES].to_pylist()  # ids are hashes, so the smallest are a random few
    agree = differ = 0
    for known in sample:
        try:
            with open_file(location, known["raw_path"]) as file:
                same = file_id_of(file) == known["file_id"] or image_id_of(file) == known["image_id"]
        except OSError:
            continue
        agree, differ = agree + same, differ + (not same)
    return agree > differ


def _listed(roots: Sequence[Root]) -> str:
    return ", ".join(root.location for root in roots) or "none"
