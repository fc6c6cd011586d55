"""A whole table of the results, by its name."""

from typing import TYPE_CHECKING

from lhmst_platform.errors import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation


def named_table(db: "DuckDBPyConnection", name: str) -> "DuckDBPyRelation":
    listed = db.execute("SELECT table_name FROM information_schema.tables WHERE table_catalog <> 'temp' ORDER BY 1")
    known = [table for (table,) in listed.fetchall()]
    if name not in known:
        raise InputError(f"The results have no table {name}. They have {', '.join(known)}.")
    return db.sql(f'FROM "{name}"')
