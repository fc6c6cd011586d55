"""From what a user types to an image or an object of the published results."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from lhmst_platform.collection.roots import shown_path
from lhmst_platform.errors import InputError
from lhmst_platform.publishing.results import roots_now

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Ways to read a reference, the most exact first. Systems differ in the Unicode form that they give a file's name.
_READINGS = (
    "$1 IN (path, image_id)",
    "image_id IN (SELECT image_id FROM former_ids WHERE former_id = $1)",
    "nfc_normalize(path) = nfc_normalize($1)",
    "suffix('/' || nfc_normalize(root || '/' || path), '/' || nfc_normalize($1))",
)


class Photo(NamedTuple):
    """One file of an image."""

    image_id: str
    path: str


class FoundObject(NamedTuple):
    """`photo` is the one that the object was found by, or else its iconic image."""

    object_id: int
    name: str | None
    photo: Photo


class Target(NamedTuple):
    """An object, or a photo that may be in none. `photo` is the iconic image unless it was given `by_photo`."""

    photo: Photo
    object_id: int | None
    by_photo: bool


def find_photo(db: "DuckDBPyConnection", project_dir: Path, reference: str) -> Photo:
    """By its path under the root, its path on disk, its image id, or an end of its path that no other image has."""
    paths = [
        _as_text(path) for path in dict.fromkeys([reference, PurePosixPath(reference.replace("\\", "/")).as_posix()])
    ]
    # A file that exists under a root comes first, since that is what the shell completed.
    if on_disk := _on_disk(db, project_dir, reference):
        if row := db.execute("SELECT image_id, path FROM files WHERE root = ? AND path = ?", on_disk).fetchone():
            return Photo(*row)
        paths.insert(0, on_disk[1])
    # Another root's file of the same name is not the one that was meant.
    for reading in () if on_disk else _READINGS:
        for path in paths:
            query = (
                f"SELECT image_id, min(path), arg_min(root, path) FROM files WHERE {reading} GROUP BY 1 ORDER BY 2, 3"
            )
            rows = db.execute(query, [path]).fetchall()
            if len(rows) == 1:
                return Photo(*rows[0][:2])
            if rows:
                one_root = len({root for *_, root in rows}) == 1
                examples = ", ".join(found if one_root else f"{root}/{found}" for _, found, root in rows[:3])
                raise InputError(f"{path} fits {len(rows)} photos, such as {examples}. Give more of its path.")
    if skipped := db.execute("SELECT path, reason FROM skipped_files WHERE list_contains(?, path)", [paths]).fetchone():
        raise InputError(f"{skipped[0]} was skipped: {skipped[1]}")
    closest = db.execute(
        "SELECT path FROM files ORDER BY levenshtein(lower(parse_filename(path)), lower(?)), path LIMIT 1",
        [PurePosixPath(paths[0]).name],
    ).fetchone()
    raise InputError(f"No photo of this project is {paths[0]}." + (f" The closest is {closest[0]}." if closest else ""))


def find_photos(db: "DuckDBPyConnection", project_dir: Path, references: Sequence[str]) -> list[Photo]:
    """Image ids are looked up together, since a page may send thousands."""
    paths = paths_of(db, map(_as_text, references))
    return [Photo(each, paths[each]) if each in paths else find_photo(db, project_dir, each) for each in references]


def find_targets(db: "DuckDBPyConnection", project_dir: Path, references: Sequence[str]) -> list[Target]:
    """Each by an object's id, its name, or a photo."""
    texts = [_as_text(reference) for reference in references]
    objects = db.execute(
        """SELECT cluster_id, name, iconic_image_id FROM clusters JOIN project ON clusterer = object_clusterer
           WHERE cluster_id::VARCHAR IN (SELECT unnest($1)) OR name IN (SELECT unnest($1)) ORDER BY cluster_id""",
        [texts],
    ).fetchall()
    paths = paths_of(db, [*texts, *(row[2] for row in objects)])
    found: list[tuple[Photo, int | None]] = []
    for reference, text in zip(references, texts, strict=True):
        rows = [row for row in objects if str(row[0]) == text] or [row for row in objects if row[1] == text]
        if len(rows) > 1:
            raise InputError(f'Objects {", ".join(str(row[0]) for row in rows)} are all named "{text}". Give an id.')
        if rows:
            found.append((Photo(rows[0][2], paths[rows[0][2]]), rows[0][0]))
            continue
        try:
            found.append((Photo(text, paths[text]) if text in paths else find_photo(db, project_dir, reference), None))
        except InputError as error:
            raise InputError(f'No object has the id or name "{text}". {error}') from None
    query = "SELECT image_id, min(object_id) FROM object_members WHERE image_id IN (SELECT unnest(?)) GROUP BY 1"
    object_ids = dict(db.execute(query, [[photo.image_id for photo, _ in found]]).fetchall())
    return [Target(photo, given or object_ids.get(photo.image_id), given is None) for photo, given in found]


def find_object(db: "DuckDBPyConnection", project_dir: Path, reference: str) -> FoundObject:
    """By its id, its name, or one of its photos."""
    ((photo, object_id, _),) = find_targets(db, project_dir, [reference])
    if object_id is None:
        raise InputError(f"{photo.path} is in no object.")
    return FoundObject(
        object_id, db.execute("SELECT name FROM objects WHERE object_id = ?", [object_id]).fetchall()[0][0], photo
    )


def paths_of(db: "DuckDBPyConnection", image_ids: Iterable[str]) -> dict[str, str]:
    """A path for each of them that is an image of the results."""
    query = "SELECT image_id, min(path) FROM files WHERE image_id IN (SELECT unnest(string_split(?, ' '))) GROUP BY 1"
    return dict(db.execute(query, [" ".join(image for image in image_ids if " " not in image)]).fetchall())


def object_of(db: "DuckDBPyConnection", image_id: str) -> int | None:
    return db.execute("SELECT min(object_id) FROM object_members WHERE image_id = ?", [image_id]).fetchall()[0][0]


def members_of(db: "DuckDBPyConnection", object_id: int) -> list[str]:
    rows = db.execute("SELECT image_id FROM object_members WHERE object_id = ?", [object_id]).fetchall()
    return [image_id for (image_id,) in rows]


def _on_disk(db: "DuckDBPyConnection", project_dir: Path, reference: str) -> list[str] | None:
    """The root and the path of the file, skipped or not, that the reference opens."""
    file = Path(os.path.expanduser(reference))  # noqa: PTH111 (Path's own raises for a name such as ~IMG.jpg)
    if not os.path.lexists(file):
        return None
    # The first spelling is for a file behind a link in the root, and the second for a root behind a link.
    for spelling in (file.absolute(), file.parent.resolve() / file.name):
        for root, location in roots_now(db, project_dir).items():
            if spelling.is_relative_to(location):
                found = [root, _as_text(spelling.relative_to(location).as_posix())]
                query = "FROM (SELECT root, path FROM files UNION ALL SELECT root, path FROM skipped_files)"
                if db.execute(f"{query} WHERE root = ? AND path = ?", found).fetchone():
                    return found
    return None


def _as_text(argument: str) -> str:
    return shown_path(os.fsencode(argument))
