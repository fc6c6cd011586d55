"""The statements of sql/load.sql, and which of them a change of some stored tables makes necessary.

A statement depends on every name that it holds. That finds too many dependencies at worst, and needs no upkeep.
"""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import duckdb

from lhmst_platform.publishing.results import SQL_DIRECTORY

_COMMENT = re.compile(r"^\s*--.*$", re.MULTILINE)
_TARGET = re.compile(r"\s*(?:(INSERT INTO|DELETE FROM|UPDATE)|CREATE (?:TEMPORARY )?(?:TABLE|VIEW|MACRO))\s+(\w+)")


class Statement(NamedTuple):
    text: str
    target: str
    fills_target: bool  # and does not create it
    names: frozenset[str]


def load_statements() -> list[Statement]:
    return _statements("load.sql")


def reload_statements(changed: Iterable[str]) -> list[Statement]:
    """Those that empty and fill again the tables that depend on these names."""
    stale, known = set(changed), [*_statements("views.sql"), *load_statements()]
    while more := {statement.target for statement in known if statement.names & stale} - stale:
        stale |= more
    needed = [statement for statement in load_statements() if statement.target in stale or not statement.fills_target]
    tables = dict.fromkeys(statement.target for statement in needed if statement.fills_target)
    return [*(Statement(f"TRUNCATE {table}", table, True, frozenset()) for table in tables), *needed]


@cache
def _statements(file_name: str) -> list[Statement]:
    statements = []
    for statement in duckdb.extract_statements((SQL_DIRECTORY / file_name).read_text("utf-8")):
        code = _COMMENT.sub("", statement.query)
        target = _TARGET.match(code)
        assert target, f"{file_name} may only create and fill: {code}"
        statements.append(Statement(statement.query, target[2], bool(target[1]), frozenset(re.findall(r"\w+", code))))
    return statements
