"""Building one self-contained results database from the store."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from lhmst_platform.clusters.lasting_ids import object_clusterer
from lhmst_platform.collection.known_roots import dropped_roots, known_roots
from lhmst_platform.collection.roots import shown_path
from lhmst_platform.execution.run import Run
from lhmst_platform.publishing.results import SQL_DIRECTORY
from lhmst_platform.publishing.schema import create_schema
from lhmst_platform.storage.store import Store, Table

STORAGE_VERSION = "v1.0.0"  # older clients cannot open DuckDB 2's default
_ROOTS = pa.schema({"root_id": pa.int32(), "root": pa.string(), "away": pa.bool_(), "dropped": pa.bool_()})


@contextmanager
def building(run: Run, path: Path, tables: list[Table]) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection to a new database that holds the results. Afterwards the file is closed and whole."""
    roots = roots_table(run.store)
    project = {
        "photo_root": roots["root"][0].as_py() if len(roots) else "",
        "object_clusterer": object_clusterer(run.settings),
    }
    with duckdb.connect(path, config={"storage_compatibility_version": STORAGE_VERSION, "threads": run.workers}) as db:
        for table in tables:
            db.register(f"stored_{table.name}", run.store.read(table))
        db.register("stored_roots", roots)
        db.register("stored_project", pa.Table.from_pylist([project]))
        db.begin()
        create_schema(db)
        db.execute((SQL_DIRECTORY / "load.sql").read_text("utf-8"))
        db.commit()
        yield db
        db.checkpoint()  # closing would do this too, but would keep quiet about a full disk


def roots_table(store: Store) -> pa.Table:
    rows = [
        {"root_id": root.root_id, "root": shown_path(os.fsencode(root.location)), "away": root.away, "dropped": dropped}
        for dropped, roots in ((False, known_roots(store)), (True, dropped_roots(store)))
        for root in roots
    ]
    return pa.Table.from_pylist(rows, _ROOTS)
