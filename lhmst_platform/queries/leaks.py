"""Test photos that a model has in effect been trained on."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from lhmst_platform.collection.roots import absolute_root, is_remote, shown_path
from lhmst_platform.errors import InputError
from lhmst_platform.plurals import count
from lhmst_platform.vision.formats import SIDE_FILE, UNSUPPORTED

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class Leak(NamedTuple):
    """Paths are relative to the two folders."""

    path: str
    kind: str  # "duplicate", or else "object"
    train_path: str  # one such photo
    object_id: int | None


@dataclass(frozen=True)
class Leaks:
    """Duplicates come first."""

    leaks: list[Leak]
    train_photos: int
    test_photos: int
    notices: list[str]


def locate(folder: str, roots: Sequence[str]) -> str:
    """A folder or URL, or else a folder right inside a project's only root."""
    location = absolute_root(folder)
    if is_remote(location) or Path(location).is_dir():
        return location
    if len(roots) == 1 and (is_remote(roots[0]) or Path(roots[0], folder).is_dir()):
        return absolute_root(f"{roots[0]}/{folder}")
    raise InputError(f"There is no folder {folder}.")


def lies_in(location: str, folder: str) -> bool:
    return f"{location}/".startswith(f"{folder.rstrip('/')}/")


def find_leaks(
    db: "DuckDBPyConnection", roots: Mapping[str, str], train: str, test: str, only_duplicates: bool, notices: list[str]
) -> Leaks:
    """`roots` says where each root of the results is now. A file in both folders belongs to the inner one."""
    db.register("locations", pa.table({"root": list(roots), "location": [*map(_as_text, roots.values())]}))
    db.execute(
        """CREATE TEMPORARY TABLE sides AS
           SELECT is_test, (location || '/' || path)[length(folder) + 1:] AS path, image_id, object_id, group_id
           FROM (
               SELECT root, path, image_id, object_id, coalesce(group_id, image_id) AS group_id
               FROM photos LEFT JOIN duplicates USING (image_id)
               UNION ALL SELECT root, path, NULL, NULL, NULL FROM skipped_files
               WHERE NOT prefix(reason, $3) AND reason <> $4
           ) JOIN locations USING (root)
           JOIN (VALUES (false, $1), (true, $2)) AS folders(is_test, folder) ON prefix(location || '/' || path, folder)
           QUALIFY length(folder) = max(length(folder)) OVER (PARTITION BY root, path)""",
        [*(f"{_as_text(folder)}/" for folder in (train, test)), UNSUPPORTED, SIDE_FILE],
    )
    trained, tested, skipped = db.execute(
        """SELECT count(image_id) FILTER (NOT is_test), count(image_id) FILTER (is_test), count(*) - count(image_id)
           FROM sides"""
    ).fetchall()[0]
    if not trained or not tested:
        raise InputError(f"No photo could be read in {test if trained else train}, so nothing was checked.")
    if skipped:
        notices = [*notices, f"{count(skipped, 'file')} could not be read, and went unchecked."]
    rows = db.execute(
        """SELECT path, if(copy IS NULL, 'object', 'duplicate') AS kind, coalesce(copy, view), object_id
           FROM sides
           LEFT JOIN (SELECT group_id, min(path) AS copy FROM sides WHERE NOT is_test GROUP BY 1) USING (group_id)
           LEFT JOIN (SELECT object_id, min(path) AS view FROM sides WHERE NOT is_test GROUP BY 1) USING (object_id)
           WHERE is_test AND (copy IS NOT NULL OR (view IS NOT NULL AND NOT ?)) ORDER BY kind, path""",
        [only_duplicates],
    ).fetchall()
    return Leaks([Leak(*row) for row in rows], trained, tested, notices)


def _as_text(location: str) -> str:
    return shown_path(os.fsencode(location.rstrip("/")))
