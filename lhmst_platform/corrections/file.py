"""Corrections: names, unlinked pairs and pinned iconic images.

They are an input, like the settings, and are anchored to image ids, so they outlive moves, syncs and rebuilds.
"""

import json
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints, ValidationError

from lhmst_platform.errors import InputError
from lhmst_platform.settings.section import Section
from lhmst_platform.storage.atomic import write_atomically
from lhmst_platform.storage.ids import format_id, parse_id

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
            unlinked=frozenset(ordered_pair(parse_id(a), parse_id(b)) for a, b in document.unlinked),
            pinned=tuple(map(parse_id, document.pinned)),
        )

    def save(self, project_dir: Path) -> None:
        pinned = "".join(f'  "{format_id(image)}",\n' for image in self.pinned)
        unlinked = "".join(f'  ["{format_id(a)}", "{format_id(b)}"],\n' for a, b in sorted(self.unlinked))
        names = "".join(f'"{format_id(image)}" = {_toml_string(name)}\n' for image, name in self.names.items())
        text = f"{_HEADER}\npinned = [\n{pinned}]\n\nunlinked = [\n{unlinked}]\n\n[names]\n{names}"
        write_atomically(project_dir / CORRECTIONS_FILE, text.encode())


def ordered_pair(a: int, b: int) -> tuple[int, int]:
    return min(a, b), max(a, b)


def _toml_string(text: str) -> str:
    """JSON's escapes are TOML's, but for DEL, which only TOML forbids."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
