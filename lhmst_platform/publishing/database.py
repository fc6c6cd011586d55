"""Building one self-contained results database from the store."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from lhmst_platform.clusters.lasting_ids import object_clusterer
from lhmst_platform.collection.roots import shown_path
from lhmst_platform.collection.stage import photo_root
from lhmst_platform.execution.run import Run
from lhmst_platform.publishing.results import SQL_DIRECTORY
from lhmst_platform.publishing.schema import create_schema
from lhmst_platform.storage.store import Table

STORAGE_VERSION = "v1.0.0"  # older clients cannot open DuckDB 2's default


@contextmanager
def building(run: Run, path: Path, tables: list[Table]) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection to a new database that holds the results. Afterwards the file is closed and whole."""
    project = {
        "photo_root": shown_path(os.fsencode(photo_root(run.store) or "")),
        "object_clusterer": object_clusterer(run.settings),
    }
    with duckdb.connect(path, config={"storage_compatibility_version": STORAGE_VERSION, "threads": run.workers}) as db:
        for table in tables:
            db.register(f"stored_{table.name}", run.store.read(table))
        db.register("stored_project", pa.Table.from_pylist([project]))
        db.begin()
        create_schema(db)
        db.execute((SQL_DIRECTORY / "load.sql").read_text("utf-8"))
        db.commit()
        yield db
        db.checkpoint()  # closing would do this too, but would keep quiet about a full disk
