"""The corrections in words."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lhmst_platform.clusters.correction import Correction, by_id, first_present
from lhmst_platform.corrections.file import Corrections
from lhmst_platform.publishing.results import connect
from lhmst_platform.queries.lookup import paths_of
from lhmst_platform.storage.ids import format_id

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_PHOTOS_NAMED = 3


class ListedCorrection(NamedTuple):
    correction_id: str
    kind: str
    summary: str
    image_ids: list[str]  # the images that it follows now
    name: str | None
    published: bool


def list_corrections(project_dir: Path) -> list[ListedCorrection]:
    entries = by_id(Corrections.load(project_dir).entries)
    with connect(project_dir) as db:
        published = {row[0] for row in db.execute("SELECT correction_id FROM corrections").fetchall()}
        paths = _paths(db, list(entries.values()))
    return [
        ListedCorrection(
            key,
            entry.kind,
            _summary(entry, paths),
            [format_id(image) for image in _followed(entry, paths)],
            entry.name,
            key in published,
        )
        for key, entry in entries.items()
    ]


def summaries(db: "DuckDBPyConnection", entries: Sequence[Correction]) -> list[str]:
    paths = _paths(db, entries)
    return [_summary(entry, paths) for entry in entries]


def in_a_row(words: Sequence[str]) -> str:
    if len(words) > _PHOTOS_NAMED + 1:
        words = [*words[:_PHOTOS_NAMED], f"{len(words) - _PHOTOS_NAMED:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _paths(db: "DuckDBPyConnection", entries: Sequence[Correction]) -> dict[int, str]:
    images = {format_id(image): image for entry in entries for image in entry.images()}
    return {images[image]: path for image, path in paths_of(db, images).items()}


def _followed(entry: Correction, paths: dict[int, str]) -> list[int]:
    return list(entry.sides[0]) if entry.kind == "detach" else [first_present(s, paths) or s[0] for s in entry.sides]


def _summary(entry: Correction, paths: dict[int, str]) -> str:
    def photo(image: int) -> str:
        return paths.get(image, f"{format_id(image)} (gone)")

    photos = in_a_row([photo(image) for image in _followed(entry, paths)])
    if entry.kind == "detach":
        stayed = in_a_row([photo(first_present(side, paths) or side[0]) for side in entry.sides[1:]])
        return f"{photos} left the object of {stayed}"
    return {
        "name": f'the object of {photos} is "{entry.name}"',
        "pin": f"{photos} is the iconic image of its object",
        "unlink": f"{photos} are no match",
        "merge": f"{photos} show one object",
        "separate": f"{photos} show different objects",
    }[entry.kind]
