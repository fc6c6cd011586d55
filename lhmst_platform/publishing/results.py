"""Where the published results are, and opening them."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from lhmst_platform.collection.known_roots import known_roots
from lhmst_platform.collection.roots import FileRef
from lhmst_platform.errors import InputError
from lhmst_platform.storage.folders import GALLERY_FOLDER, RESULTS_FOLDER, STORE_FOLDER
from lhmst_platform.storage.store import Store

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_PACKAGE = Path(__file__).parents[1]
# The wheel carries sql/ inside the package. A checkout has it beside the package.
SQL_DIRECTORY = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"


def results_path(project_dir: Path) -> Path:
    return project_dir / "results.duckdb"


def copied_note(project_dir: Path) -> Path:
    """Where links cannot be made, results.duckdb is a copy, and this file holds the name of its generation."""
    return project_dir / RESULTS_FOLDER / "copied"


def newest_generation(project_dir: Path) -> Path:
    """The file to open. It has a new name after each publication, since DuckDB caches an open database by its name."""
    link = results_path(project_dir)
    with suppress(FileNotFoundError):
        if not link.is_symlink():
            copied = copied_note(project_dir).with_name(copied_note(project_dir).read_text())
            return copied if copied.exists() else link
    return link.resolve()


def roots_now(db: "DuckDBPyConnection", project_dir: Path) -> dict[str, str]:
    """Where each `root` of the results is, which after a move of the project is not where they say."""
    locations = {root.root_id: root.location for root in known_roots(Store(project_dir / STORE_FOLDER))}
    return {
        root: locations.get(root_id, root) for root_id, root in db.execute("SELECT root_id, root FROM roots").fetchall()
    }


def files_of(db: "DuckDBPyConnection", project_dir: Path, image_id: str) -> list[FileRef]:
    """The files of an image, in the order in which to try them."""
    locations = roots_now(db, project_dir)
    query = """SELECT root, coalesce(raw_path, encode(path)) FROM files JOIN roots USING (root)
               WHERE image_id = ? ORDER BY away, contains(root, '://'), root_id, path"""
    return [FileRef(locations[root], raw_path) for root, raw_path in db.execute(query, [image_id]).fetchall()]


def gallery_path(project_dir: Path) -> Path:
    return project_dir / GALLERY_FOLDER / "index.html"


def connect(project_dir: Path) -> "DuckDBPyConnection":
    """A read-only connection to the newest results. It keeps seeing those, whatever is published later."""
    import duckdb

    link = results_path(project_dir)
    if not link.exists():
        raise InputError(f"{project_dir} has no results yet. Run `lhmst sync PHOTOS` first.")
    try:
        return duckdb.connect(newest_generation(project_dir), read_only=True)
    except duckdb.Error:
        pass  # Someone has the file open for writing, as DuckDB's clients do by default, or a run just replaced it.
    with tempfile.TemporaryDirectory() as scratch:
        try:
            return duckdb.connect(shutil.copy(link, scratch), read_only=True)
        except duckdb.Error as error:
            raise InputError(f"{link} cannot be read: {error}. Delete it and sync again to publish anew.") from None
