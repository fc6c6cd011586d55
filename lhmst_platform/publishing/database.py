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
from lhmst_platform.publishing.loading import load_statements, reload_statements
from lhmst_platform.publishing.schema import create_schema
from lhmst_platform.storage.store import Store, Table

STORAGE_VERSION = "v1.0.0"  # older clients cannot open DuckDB 2's default
_ROOTS = pa.schema({"root_id": pa.int32(), "root": pa.string(), "away": pa.bool_(), "dropped": pa.bool_()})


@contextmanager
def building(
    run: Run, path: Path, tables: list[Table], changed: list[str] | None = None
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection to a new database that holds the results. Afterwards the file is closed and whole.

    With `changed`, the file holds earlier results, and only what depends on those stored tables is loaded again.
    """
    statements = load_statements() if changed is None else reload_statements(f"stored_{name}" for name in changed)
    needed = frozenset().union(*(statement.names for statement in statements))
    roots = roots_table(run.store)
    project = {
        "photo_root": roots["root"][0].as_py() if len(roots) else "",
        "object_clusterer": object_clusterer(run.settings),
    }
    with duckdb.connect(path, config={"storage_compatibility_version": STORAGE_VERSION, "threads": run.workers}) as db:
        for table in tables:
            if f"stored_{table.name}" in needed:
                db.register(f"stored_{table.name}", run.store.read(table))
        db.register("stored_roots", roots)
        db.register("stored_project", pa.Table.from_pylist([project]))
        db.begin()
        if changed is None:
            create_schema(db)
        for statement in statements:
            db.execute(statement.text)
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
