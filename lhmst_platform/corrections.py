"""Corrections: names, unlinked pairs and pinned iconic images.

They are an input, like the settings, and are anchored to image ids, so they outlive moves, syncs and rebuilds. The
functions that change them expect the caller to hold the project's lock.
"""

import json
import tomllib
import unicodedata
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints, ValidationError

from lhmst_platform.errors import InputError
from lhmst_platform.ids import format_id, parse_id
from lhmst_platform.publishing.lookup import find_object, find_photo, members_of, object_of
from lhmst_platform.publishing.results import connect
from lhmst_platform.settings.section import Section
from lhmst_platform.storage.atomic import write_atomically

CORRECTIONS_FILE = "corrections.toml"

_HEADER = """\
# Corrections, by image id. `lhmst name`, `lhmst unlink` and `lhmst pin` rewrite this file, without your comments.
# You can edit it too: the next sync applies it.
"""

_ImageId = Annotated[str, StringConstraints(pattern=r"^[0-7][0-9a-fA-F]{15}$")]


class _Document(Section):
    pinned: list[_ImageId] = Field([])
    unlinked: list[tuple[_ImageId, _ImageId]] = Field([])
    names: dict[_ImageId, str] = Field({})


@dataclass(frozen=True)
class Corrections:
    """`unlinked` holds (smaller id, larger id). `names` and `pinned` are in the order given, the newest last."""

    names: dict[int, str] = field(default_factory=dict)
    unlinked: frozenset[tuple[int, int]] = frozenset()
    pinned: tuple[int, ...] = ()

    @classmethod
    def load(cls, project_dir: Path) -> "Corrections":
        path = project_dir / CORRECTIONS_FILE
        if not path.exists():
            return cls()
        try:
            document = _Document.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
        except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
            raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(
                f"{path}: {problem['input']!r} in `{problem['loc'][0]}` is not valid. The file holds "
                'pinned = ["ID"], unlinked = [["ID", "ID"]], and below them [names] with lines like "ID" = "Name", '
                "where ID is the 16 hex digits of an image id."
            ) from None
        return cls(
            names={parse_id(image): name for image, name in document.names.items() if name},
            unlinked=frozenset(_pair(parse_id(a), parse_id(b)) for a, b in document.unlinked),
            pinned=tuple(map(parse_id, document.pinned)),
        )

    def save(self, project_dir: Path) -> None:
        pinned = "".join(f'  "{format_id(image)}",\n' for image in self.pinned)
        unlinked = "".join(f'  ["{format_id(a)}", "{format_id(b)}"],\n' for a, b in sorted(self.unlinked))
        names = "".join(f'"{format_id(image)}" = {_toml_string(name)}\n' for image, name in self.names.items())
        text = f"{_HEADER}\npinned = [\n{pinned}]\n\nunlinked = [\n{unlinked}]\n\n[names]\n{names}"
        write_atomically(project_dir / CORRECTIONS_FILE, text.encode())


def name_object(project_dir: Path, target: str, name: str) -> str:
    """Name an object in place of the names that it has, or with an empty name remove them. Says what was done."""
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
    """Refuse any direct link between two images, be it an edge or weaker evidence. Says what was done."""
    with connect(project_dir) as db:
        a, b = find_photo(db, project_dir, photo_a), find_photo(db, project_dir, photo_b)
    if a.image_id == b.image_id:
        raise InputError(f"{a.path} and {b.path} are one image, since they hold the same bytes.")
    corrections = Corrections.load(project_dir)
    pair = _pair(parse_id(a.image_id), parse_id(b.image_id))
    if undo and pair not in corrections.unlinked:
        raise InputError(f"{a.path} and {b.path} were not unlinked.")
    unlinked = corrections.unlinked - {pair} if undo else corrections.unlinked | {pair}
    replace(corrections, unlinked=unlinked).save(project_dir)
    if undo:
        return f"{a.path} and {b.path} may be linked again."
    return f"{a.path} and {b.path} are unlinked. If other photos still join them, `lhmst why` shows which."


def pin(project_dir: Path, photo: str, undo: bool = False) -> str:
    """Make an image the iconic image of whichever object holds it. Says what was done."""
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


def _pair(a: int, b: int) -> tuple[int, int]:
    return min(a, b), max(a, b)


def _toml_string(text: str) -> str:
    """JSON's escapes are TOML's, but for DEL, which only TOML forbids."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
