"""`lhmst name`, `unlink` and `pin`: from what a user types to a change of the corrections.

The caller holds the project's lock. Each function says what it did.
"""

import unicodedata
from dataclasses import replace
from pathlib import Path

from lhmst_platform.corrections.file import Corrections, ordered_pair
from lhmst_platform.errors import InputError
from lhmst_platform.publishing.results import connect
from lhmst_platform.queries.lookup import find_object, find_photo, members_of, object_of
from lhmst_platform.storage.ids import parse_id


def name_object(project_dir: Path, target: str, name: str) -> str:
    """Name an object in place of the names that it has, or with an empty name remove them."""
    name = " ".join(name.split())
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InputError(f"The name {name!r} holds control characters or bytes that are not text.")
    with connect(project_dir) as db:
        found = find_object(db, project_dir, target)
        members = {parse_id(image) for image in members_of(db, found.object_id)}
    corrections = Corrections.load(project_dir)
    names = {image: kept for image, kept in corrections.names.items() if image not in members}
    if name:
        names[parse_id(found.photo.image_id)] = name
    replace(corrections, names=names).save(project_dir)
    before = f' It was "{found.name}".' if found.name and found.name != name else ""
    if not name:
        return f"Object {found.object_id} has no name.{before}"
    return f'Object {found.object_id} is "{name}", and the name follows {found.photo.path}.{before}'


def unlink(project_dir: Path, photo_a: str, photo_b: str, undo: bool = False) -> str:
    """Refuse any direct link between two images, be it an edge or weaker evidence."""
    with connect(project_dir) as db:
        a, b = find_photo(db, project_dir, photo_a), find_photo(db, project_dir, photo_b)
    if a.image_id == b.image_id:
        raise InputError(f"{a.path} and {b.path} are one image, since they hold the same bytes.")
    corrections = Corrections.load(project_dir)
    pair = ordered_pair(parse_id(a.image_id), parse_id(b.image_id))
    if undo and pair not in corrections.unlinked:
        raise InputError(f"{a.path} and {b.path} were not unlinked.")
    unlinked = corrections.unlinked - {pair} if undo else corrections.unlinked | {pair}
    replace(corrections, unlinked=unlinked).save(project_dir)
    if undo:
        return f"{a.path} and {b.path} may be linked again."
    return f"{a.path} and {b.path} are unlinked. If other photos still join them, `lhmst why` shows which."


def pin(project_dir: Path, photo: str, undo: bool = False) -> str:
    """Make an image the iconic image of whichever object holds it."""
    with connect(project_dir) as db:
        found = find_photo(db, project_dir, photo)
        object_id = object_of(db, found.image_id)
    corrections = Corrections.load(project_dir)
    image = parse_id(found.image_id)
    if undo and image not in corrections.pinned:
        raise InputError(f"{found.path} was not pinned.")
    if not undo and object_id is None:
        raise InputError(f"{found.path} is in no object, so it cannot be an iconic image.")
    others = tuple(other for other in corrections.pinned if other != image)
    replace(corrections, pinned=others if undo else (*others, image)).save(project_dir)
    return f"{found.path} is no longer pinned." if undo else f"{found.path} is the iconic image of object {object_id}."
