"""Prints docs/schema.md: `python -m lhmst_platform.manual.schema_page > docs/schema.md`."""

import duckdb

from lhmst_platform.publishing.results import SQL_DIRECTORY
from lhmst_platform.publishing.schema import Relation, create_schema, relations

_INTRODUCTION = """\
# The results database

<!-- Made from sql/ by `python -m lhmst_platform.manual.schema_page > docs/schema.md`. -->

`results.duckdb` is a self-contained [DuckDB](https://duckdb.org) file, which DuckDB 1.0 and later can open. Query it
with `lhmst sql "..."` or any client. Most questions start from the view `photos`. `SELECT * FROM duckdb_columns()`
shows the comments on this page.

The file is a link to the newest generation in `results/`. Each run builds a new generation and turns the link, so an
open connection never holds up a run. It goes on seeing the results that it opened: connect again for newer ones. The
project must be on a file system that has symbolic links.

## Keypoints and words

They are too large for the database, and stay in Parquet files that SQL can read. In the project's folder:

```sql
SELECT image_id, x, y, size, angle, word
FROM 'store/features/*.parquet'
WHERE image_id = (SELECT iconic_image_id FROM objects ORDER BY size DESC LIMIT 1);
```

`x`, `y` and `size` are in upright full-size pixels, and `word` is a cell of the vocabulary. Read these files between
runs, since a run may be rewriting them.

## Your own tables

Keep them in a file of your own. From a read-only connection to the results:

```sql
ATTACH 'mine.duckdb' AS mine (READ_WRITE);
CREATE TABLE mine.favourites AS SELECT iconic_image_id AS image_id FROM objects;
SELECT path FROM mine.favourites JOIN files USING (image_id);
```

Refer to photos by `image_id`, which outlives moves and rebuilds. What you write to `results.duckdb` itself is not
carried into the next generation. It is not lost either: that generation stays in `results/`, and each run that
publishes says where it is until you delete it.

## Example queries

They come with lhmst, and their text is in `sql/examples/`. Run one like this:

```sh
lhmst sql --example largest_objects
```

| Name | Finds |
| --- | --- |
"""


def schema_page() -> str:
    examples = sorted((SQL_DIRECTORY / "examples").glob("*.sql"))
    first_lines = {path.stem: path.read_text("utf-8").splitlines()[0].removeprefix("-- ") for path in examples}
    parts = [_INTRODUCTION + "".join(f"| `{name}` | {line} |\n" for name, line in first_lines.items())]
    with duckdb.connect() as db:
        create_schema(db)
        for kind, title in (("VIEW", "Views"), ("TABLE", "Tables")):
            parts.append(f"## {title}\n")
            parts += [_section(db, relation) for relation in relations() if relation.kind == kind]
    return "\n".join(parts)


def _section(db: duckdb.DuckDBPyConnection, relation: Relation) -> str:
    columns = db.table(relation.name).description
    rows = "".join(f"| `{name}` | {kind} | {relation.column_comments[name]} |\n" for name, kind, *_ in columns)
    return f"### `{relation.name}`\n\n{relation.comment}\n\n| Column | Type | Meaning |\n| --- | --- | --- |\n{rows}"


if __name__ == "__main__":
    print(schema_page(), end="")
