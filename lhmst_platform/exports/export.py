"""`lhmst export`: the published results in the forms that other tools take."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from lhmst_platform.errors import InputError, LhmstError
from lhmst_platform.exports.folders import Originals, write_colmap, write_folders
from lhmst_platform.exports.split import write_split
from lhmst_platform.plurals import count
from lhmst_platform.publishing.destination import creating
from lhmst_platform.publishing.results import connect, roots_now
from lhmst_platform.queries.lookup import find_object
from lhmst_platform.storage.spreadsheet import write_csv

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Form = Literal["csv", "parquet", "links", "copies", "split", "colmap"]


@dataclass(frozen=True)
class Exported:
    destination: Path
    summary: str
    notices: list[str] = field(default_factory=list)


def export(
    project_dir: Path,
    form: Form,
    destination: Path,
    *,
    objects: Sequence[str] = (),
    table: str | None = None,
    test_share: float = 0.2,
    seed: int = 0,
) -> Exported:
    """Write a new file or folder. `objects` are ids, names or photos, and limit the export to those objects.

    `table` is the table or view that csv and parquet write, in place of `photos`. `test_share` and `seed` are split's.
    """
    if form not in get_args(Form):
        raise InputError(f"{form!r} is not a form of export. Choose from {', '.join(get_args(Form))}.")
    if table is not None and form not in ("csv", "parquet"):
        raise InputError(f"Only the forms csv and parquet take a table, and {form} does not.")
    with connect(project_dir) as db:
        _choose(db, project_dir, objects)
        originals = Originals(roots_now(db, project_dir), link=form != "copies")
        with creating(destination, project_dir, folder=form in ("links", "copies", "colmap")) as draft:
            if form in ("csv", "parquet"):
                summary = _write_table(db, draft, form, table or "photos", limited=bool(objects))
            elif form == "split":
                summary = write_split(db, draft, test_share, seed)
            elif form == "colmap":
                summary = write_colmap(db, draft, originals)
            else:
                summary = write_folders(db, draft, originals)
    return Exported(destination, f"Wrote {summary} to {destination}.", originals.notices())


def _choose(db: "DuckDBPyConnection", project_dir: Path, objects: Sequence[str]) -> None:
    """Make the table `chosen`: the photos to export, each with the bytes that open its file."""
    ids = [find_object(db, project_dir, str(reference)).object_id for reference in objects]
    db.execute(
        """CREATE TEMPORARY TABLE chosen AS
           SELECT photos.*, coalesce(raw_path, encode(path)) AS raw_path FROM photos
           JOIN files USING (root, path)
           WHERE len($1::INTEGER[]) = 0 OR list_contains($1::INTEGER[], object_id)""",
        [ids],
    )


def _write_table(db: "DuckDBPyConnection", path: Path, form: str, table: str, limited: bool) -> str:
    import duckdb

    known = sorted({name for (name,) in db.execute("SHOW TABLES").fetchall()} - {"chosen"})
    if table not in known:
        raise InputError(f"The results have no table {table}. They have {', '.join(known)}.")
    columns = db.table(table).columns
    query = f"FROM {table}"
    if limited:
        if "object_id" not in columns:
            raise InputError(f"The table {table} has no column object_id, so it cannot be limited to some objects.")
        query += " WHERE object_id IN (SELECT object_id FROM chosen)"
    (rows,) = db.execute(f"SELECT count(*) {query}").fetchall()[0]
    query += " ORDER BY ALL"
    if form == "csv":
        write_csv(path, columns, iter(db.execute(query).fetchone, None))
    else:
        try:
            db.sql(query).write_parquet(str(path), compression="zstd")
        except duckdb.IOException as error:
            raise LhmstError(f"The Parquet file could not be written: {error}") from None
    return f"{count(rows, 'row')} of {table}"
