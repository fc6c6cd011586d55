"""Where the published results are, and opening them."""

import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from lhmst_platform.errors import InputError
from lhmst_platform.storage.folders import GALLERY_FOLDER

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_PACKAGE = Path(__file__).parents[1]
# The wheel carries sql/ inside the package. A checkout has it beside the package.
SQL_DIRECTORY = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"


def results_path(project_dir: Path) -> Path:
    return project_dir / "results.duckdb"


def gallery_path(project_dir: Path) -> Path:
    return project_dir / GALLERY_FOLDER / "index.html"


def connect(project_dir: Path) -> "DuckDBPyConnection":
    """A read-only connection to the newest results. It keeps seeing those, whatever is published later."""
    import duckdb

    link = results_path(project_dir)
    if not link.exists():
        raise InputError(f"{project_dir} has no results yet. Run `lhmst sync PHOTOS` first.")
    try:
        return duckdb.connect(link.resolve(), read_only=True)
    except duckdb.Error:
        pass  # Someone has the file open for writing, as DuckDB's clients do by default, or a run just replaced it.
    with tempfile.TemporaryDirectory() as scratch:
        try:
            return duckdb.connect(shutil.copy(link, scratch), read_only=True)
        except duckdb.Error as error:
            raise InputError(f"{link} cannot be read: {error}. Delete it and sync again to publish anew.") from None
