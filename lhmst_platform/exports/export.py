"""`lhmst export`: the published results in the forms that other tools take."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from lhmst_platform.errors import InputError, LhmstError
from lhmst_platform.exports.dataset import labels_of, write_dataset, write_split
from lhmst_platform.exports.folders import write_folders
from lhmst_platform.exports.originals import Originals, chosen_files
from lhmst_platform.exports.split import Record, Splitter
from lhmst_platform.exports.xmp import write_xmp
from lhmst_platform.plurals import count
from lhmst_platform.publishing.destination import creating
from lhmst_platform.publishing.results import connect, roots_now
from lhmst_platform.queries.lookup import find_object
from lhmst_platform.queries.tables import named_table
from lhmst_platform.storage.spreadsheet import write_csv

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Form = Literal["csv", "parquet", "links", "copies", "dataset", "split", "xmp", "colmap"]

_TEST_SHARE = 0.2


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
    test_share: float | None = None,
    seed: int = 0,
    whole_objects: bool = False,
    link: bool = False,
) -> Exported:
    """Write a new file or folder. `objects` are ids, names or photos, and limit the export to those objects.

    `table` is the table or view that csv and parquet write, in place of `photos`. A dataset is split if it is given a
    `test_share`, and holds links instead of copies with `link`.
    """
    if form not in get_args(Form):
        raise InputError(f"{form!r} is not a form of export. Choose from {', '.join(get_args(Form))}.")
    if table is not None and form not in ("csv", "parquet"):
        raise InputError(f"Only the forms csv and parquet take a table, and {form} does not.")
    if (whole_objects or link) and form != "dataset":
        raise InputError(f"Only the form dataset takes --whole-objects and --link, and {form} does not.")
    splitter = Splitter(_TEST_SHARE if test_share is None else test_share, seed, whole_objects or form == "split")
    notices: list[str] = []
    with connect(project_dir) as db:
        _choose(db, project_dir, objects)
        new_ids = dict(db.execute("SELECT former_id, image_id FROM former_ids ORDER BY ALL").fetchall())
        record = Record(splitter.record_path(project_dir, form), new_ids)
        originals = Originals(roots_now(db, project_dir), link or form in ("links", "colmap"))
        with creating(destination, project_dir, folder=form not in ("csv", "parquet", "split")) as draft:
            if form in ("csv", "parquet"):
                summary = _write_table(db, draft, form, table or "photos", limited=bool(objects))
            elif form == "split":
                summary, notices = write_split(labels_of(db, chosen_files(db)), draft, splitter, record)
            elif form == "dataset":
                splitting = None if test_share is None else (splitter, record)
                summary, notices = write_dataset(labels_of(db, chosen_files(db)), draft, originals, splitting)
            elif form == "xmp":
                summary, notices = write_xmp(chosen_files(db), draft, originals.locations)
            elif form == "colmap":
                from lhmst_platform.exports.colmap import write_colmap

                summary = write_colmap(db, project_dir, chosen_files(db), draft, originals)
            else:
                summary = write_folders(chosen_files(db), draft, originals)
    return Exported(destination, f"Wrote {summary} to {destination}.", notices + originals.notices())


def _choose(db: "DuckDBPyConnection", project_dir: Path, objects: Sequence[str]) -> None:
    """Make the table `chosen`: the files to export."""
    ids = [find_object(db, project_dir, str(reference)).object_id for reference in objects]
    db.execute(
        """CREATE TEMPORARY TABLE chosen AS
           SELECT photos.*, size, coalesce(raw_path, encode(path)) AS raw_path,
               coalesce(group_id, photos.image_id) AS group_id, coalesce(is_best, true) AS is_best
           FROM photos JOIN files USING (root, path) LEFT JOIN duplicates ON duplicates.image_id = photos.image_id
           WHERE len($1::INTEGER[]) = 0 OR list_contains($1::INTEGER[], object_id)""",
        [ids],
    )


def _write_table(db: "DuckDBPyConnection", path: Path, form: str, table: str, limited: bool) -> str:
    import duckdb

    columns, query = named_table(db, table).columns, f"FROM {table}"
    if limited:
        if "object_id" not in columns:
            raise InputError(f"The table {table} has no column object_id, so it cannot be limited to some objects.")
        query += " WHERE object_id IN (SELECT object_id FROM chosen)"
    (total,) = db.execute(f"SELECT count(*) {query}").fetchall()[0]
    query += " ORDER BY ALL"
    if form == "csv":
        write_csv(path, columns, iter(db.execute(query).fetchone, None))
    else:
        try:
            db.sql(query).write_parquet(str(path), compression="zstd")
        except duckdb.IOException as error:
            raise LhmstError(f"The Parquet file could not be written: {error}") from None
    return f"{count(total, 'row')} of {table}"
