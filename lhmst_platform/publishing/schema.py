"""The schema in sql/, whose comments are written once and shown in the database and in the manual."""

import re
from typing import TYPE_CHECKING, NamedTuple

from lhmst_platform.publishing.results import SQL_DIRECTORY

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_RELATION = re.compile(r"^-- (.+)\nCREATE (TABLE|VIEW) (\w+) \(\n((?:    .+\n)+)\)", re.MULTILINE)
_COLUMN = re.compile(r"^    (\w+).*? -- (.+)$", re.MULTILINE)


class Relation(NamedTuple):
    kind: str  # "TABLE" or "VIEW"
    name: str
    comment: str
    column_comments: dict[str, str]


def _schema_text() -> str:
    return "\n".join((SQL_DIRECTORY / name).read_text("utf-8") for name in ("schema.sql", "views.sql"))


def relations() -> list[Relation]:
    found = _RELATION.findall(_schema_text())
    return [Relation(kind, name, comment, dict(_COLUMN.findall(body))) for comment, kind, name, body in found]


def create_schema(db: "DuckDBPyConnection") -> None:
    comments = {}
    for relation in relations():
        comments[f"{relation.kind} {relation.name}"] = relation.comment
        comments |= {f"COLUMN {relation.name}.{name}": text for name, text in relation.column_comments.items()}
    db.execute(_schema_text())
    db.execute("".join(f"COMMENT ON {subject} IS $${text}$$;" for subject, text in comments.items()))
