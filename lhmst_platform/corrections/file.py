"""corrections.toml: names, pins, unlinked pairs, and the merges, detachments and separations in their order.

They are an input, like the settings, and are anchored to image ids, so they outlive moves, syncs and rebuilds. The file
has a short lock of its own, so that it can be changed while a sync holds the project.
"""

import json
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any

from filelock import FileLock
from pydantic import BeforeValidator, Field, StringConstraints, ValidationError, model_validator

from lhmst_platform.clusters.correction import REGROUPINGS, Correction, Side
from lhmst_platform.corrections.comments import carry_comments
from lhmst_platform.errors import InputError
from lhmst_platform.settings.section import Section
from lhmst_platform.storage.atomic import write_atomically
from lhmst_platform.storage.ids import format_id, parse_id

CORRECTIONS_FILE = "corrections.toml"

_HEADER = """\
# Corrections, by image id. `lhmst corrections` lists them, and `lhmst undo` takes one back.
# You can edit this file too: the next sync applies it, and your comments stay.
"""
_FORMAT_1_HEADER = """\
# Corrections, by image id. `lhmst name`, `lhmst unlink` and `lhmst pin` rewrite this file, without your comments.
# You can edit it too: the next sync applies it.
"""
_FORMS = (
    'The file holds pinned = ["ID"], unlinked = [["ID", "ID"]], regrouped = [{ merge = ["ID", "ID"] }, '
    '{ separate = ["ID", "ID"] }, { detach = ["ID"], from = ["ID"] }], and below them [names] with lines like '
    '"ID" = "Name", where ID is the 16 hex digits of an image id.'
)

_ImageId = Annotated[str, StringConstraints(pattern=r"^[0-7][0-9a-fA-F]{15}$")]
_Side = Annotated[list[_ImageId], Field(min_length=1), BeforeValidator(lambda ids: [ids] if type(ids) is str else ids)]


class _Regrouping(Section):
    merge: list[_Side] = Field([], min_length=2)
    separate: list[_Side] = Field([], min_length=2, max_length=2)
    detach: _Side = Field([])
    staying: list[_Side] = Field([], alias="from")
    overrules: bool = False

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> "_Regrouping":
        if sum(map(bool, (self.merge, self.separate, self.detach))) != 1 or bool(self.detach) != bool(self.staying):
            raise ValueError("it is no merge, separation or detachment")
        return self

    def correction(self) -> Correction:
        sides = tuple(map(_side, self.merge or self.separate or [self.detach, *self.staying]))
        kind: Any = "merge" if self.merge else "separate" if self.separate else "detach"
        return Correction(kind, sides, overrules=self.overrules)


class _Document(Section):
    pinned: list[_ImageId] = Field([])
    unlinked: list[tuple[_ImageId, _ImageId]] = Field([])
    regrouped: list[_Regrouping] = Field([])
    stand_ins: dict[_ImageId, list[_ImageId]] = Field({})
    names: dict[_ImageId, str] = Field({})


@dataclass(frozen=True)
class Corrections:
    """Pins, unlinked pairs, regroupings and names, in that order, and within each the newest last."""

    entries: tuple[Correction, ...] = ()

    @classmethod
    def of(cls, entries: Iterable[Correction]) -> "Corrections":
        """A pin, an unlinked pair, or a name's image counts once."""
        entries = list(entries)
        pins = dict.fromkeys(entry for entry in reversed(entries) if entry.kind == "pin")
        pairs = (entry._replace(sides=tuple(sorted(entry.sides))) for entry in entries if entry.kind == "unlink")
        regroupings = (entry for entry in entries if entry.kind in REGROUPINGS)
        names: dict[int, Correction] = {}
        for entry in entries:
            if entry.kind == "name" and (same := names.setdefault(entry.sides[0][0], entry)).name != entry.name:
                names[entry.sides[0][0]] = same._replace(name=f"{same.name} / {entry.name}")
        return cls((*reversed(pins), *dict.fromkeys(pairs), *regroupings, *names.values()))

    @classmethod
    def load(cls, project_dir: Path) -> "Corrections":
        return _parse(_read(project_dir), project_dir / CORRECTIONS_FILE)

    @classmethod
    def rewrite(cls, project_dir: Path, change: Callable[["Corrections"], Iterable[Correction]]) -> "Corrections":
        """Change the file as it is now, which may hold more than it did when a run began."""
        with corrections_lock(project_dir):
            before = cls.load(project_dir)
            if (after := cls.of(change(before))) != before:
                comments = _read(project_dir).replace(_HEADER, "").replace(_FORMAT_1_HEADER, "")
                text = _HEADER + carry_comments(comments, after._text())
                write_atomically((project_dir / CORRECTIONS_FILE).resolve(), text.encode())
        return after

    @cached_property
    def unlinked(self) -> frozenset[tuple[int, int]]:
        """(smaller id, larger id)"""
        return frozenset((entry.sides[0][0], entry.sides[1][0]) for entry in self._of_kind("unlink"))

    def images(self) -> set[int]:
        return {image for entry in self.entries for image in entry.images()}

    def _of_kind(self, *kinds: str) -> list[Correction]:
        return [entry for entry in self.entries if entry.kind in kinds]

    def _text(self) -> str:
        names = [(_quoted(entry.sides[0][0]), entry) for entry in self._of_kind("name")]
        arrays = {
            "pinned": [_quoted(entry.sides[0][0]) for entry in self._of_kind("pin")],
            "unlinked": [_array(entry.images()) for entry in self._of_kind("unlink")],
            "regrouped": [_inline_table(entry) for entry in self._of_kind(*REGROUPINGS)],
        }
        lines = []
        for key, items in arrays.items():
            lines += ["", f"{key} = [", *(f"  {item}," for item in items), "]"]
        lines += ["", "[stand_ins]"]
        lines += [f"{key} = {_array(entry.sides[0][1:])}" for key, entry in names if entry.sides[0][1:]]
        lines += ["", "[names]", *(f"{key} = {_toml_string(entry.name or '')}" for key, entry in names)]
        return "\n".join(lines) + "\n"


@cache
def corrections_lock(project_dir: Path) -> FileLock:
    """One object for each project, so that the thread that holds it may take it again."""
    return FileLock(project_dir / ".corrections-lock")


def reanchor(project_dir: Path, new_ids: Mapping[int, int]) -> int:
    """Make the corrections follow images whose ids have changed, and count those that did."""

    def moved(entry: Correction) -> Correction:
        sides = (tuple(dict.fromkeys(new_ids.get(image, image) for image in side)) for side in entry.sides)
        return entry._replace(sides=tuple(sides))

    def has_two_ends(entry: Correction) -> bool:
        return entry.kind not in ("unlink", "separate") or len(set(entry.subjects())) > 1

    with corrections_lock(project_dir):
        changed = sum(moved(entry) != entry for entry in Corrections.load(project_dir).entries)
        if changed:
            Corrections.rewrite(project_dir, lambda now: filter(has_two_ends, map(moved, now.entries)))
    return changed


def _read(project_dir: Path) -> str:
    path = project_dir / CORRECTIONS_FILE
    try:
        return path.read_text("utf-8-sig") if path.exists() else ""
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None


@lru_cache(2)
def _parse(text: str, path: Path) -> Corrections:
    try:
        document = _Document.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{path}: {problem['input']!r} in `{problem['loc'][0]}` is not valid. {_FORMS}") from None
    return Corrections.of(
        [
            *(Correction("pin", (_side([image]),)) for image in document.pinned),
            *(Correction("unlink", (_side([a]), _side([b]))) for a, b in document.unlinked),
            *(regrouping.correction() for regrouping in document.regrouped),
            *(
                Correction("name", (_side([image, *document.stand_ins.get(image, [])]),), name)
                for image, name in document.names.items()
                if name
            ),
        ]
    )


def _side(images: Iterable[str]) -> Side:
    return tuple(dict.fromkeys(map(parse_id, images)))


def _inline_table(entry: Correction) -> str:
    first, *others = map(_array, entry.sides)
    sides = f"{first}, from = [{', '.join(others)}]" if entry.kind == "detach" else f"[{', '.join([first, *others])}]"
    return f"{{ {entry.kind} = {sides}{', overrules = true' if entry.overrules else ''} }}"


def _array(images: Iterable[int]) -> str:
    return f"[{', '.join(map(_quoted, images))}]"


def _quoted(image: int) -> str:
    return f'"{format_id(image)}"'


def _toml_string(text: str) -> str:
    """JSON's escapes are TOML's, but for DEL, which only TOML forbids."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
