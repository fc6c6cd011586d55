"""Running a person's own SQL. It may read any file, but it replaces none and installs nothing."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from lhmst_platform.errors import InputError, RefusedError
from lhmst_platform.publishing.destination import creating
from lhmst_platform.publishing.results import SQL_DIRECTORY, connect

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Others name files that DuckDB then writes, or turn the downloads back on.
_SETTINGS = {"variable", "timezone", "time", "calendar", "threads", "memory_limit", "search_path", "schema"}
_SETTINGS |= {"default_order", "default_null_order", "default_collation", "preserve_insertion_order"}
_WRITING_FUNCTIONS = {"enable_logging", "enable_profiling", "json_execute_serialized_sql"}
_WRAPPERS = {"explain", "analyze", "analyse", "verbose", "force"}
_PLAIN_STRING = re.compile(r"'(?:[^']|'')*'")


class _Token(NamedTuple):
    start: int  # in bytes
    text: str
    depth: int  # of the brackets around it

    @property
    def word(self) -> str:
        return self.text.strip('"').lower()


def examples() -> dict[str, str]:
    return {path.stem: path.read_text("utf-8") for path in sorted((SQL_DIRECTORY / "examples").glob("*.sql"))}


def example(name: str) -> str:
    queries = examples()
    if query := queries.get(name.lower().removesuffix(".sql").replace("-", "_")):
        return query
    titles = (f"  {key}: {text.splitlines()[0].removeprefix('-- ')}" for key, text in queries.items())
    raise InputError("\n".join([f'There is no example "{name}". These are all:', *titles]))


def run_query(project_dir: Path, query: str, parameters: Sequence[object] | None) -> tuple[list[str], list[Any]]:
    """The columns and rows of the last statement, which is the one that takes the parameters."""
    import duckdb

    with connect(project_dir) as db:
        try:
            db.execute("SET autoinstall_known_extensions = false")
            statements = [statement.query for statement in db.extract_statements(query)]
            if not statements:
                raise InputError("The query is empty.")
            targets = [_checked(statement) for statement in statements]
            for place, (statement, target) in enumerate(zip(statements, targets, strict=True), 1):
                _execute(db, project_dir, statement, target, parameters if place == len(statements) else None)
            return [name for name, *_ in db.description or []], db.fetchall()
        except duckdb.Error as error:
            raise InputError(str(error)) from error


def _execute(
    db: "DuckDBPyConnection", project_dir: Path, statement: str, target: _Token | None, parameters: object
) -> None:
    if target is None:
        db.execute(statement, parameters)
        return
    name = target.text[1:-1].replace("''", "'")
    if "://" in name:
        raise RefusedError(f"COPY writes only new local files, and not {name}.")
    with creating(Path.home() / name[2:] if name.startswith("~/") else Path(name), project_dir) as draft:
        before, after = statement.encode()[: target.start].decode(), statement.encode()[target.start :].decode()
        literal = str(draft).replace("'", "''")
        db.execute(f"{before}'{literal}'{after.removeprefix(target.text)}", parameters)


def _checked(statement: str) -> _Token | None:
    """Refuse what could harm. For a COPY that writes, return the name of its file."""
    tokens = _tokens(statement)
    words = [token.word for token in tokens]
    verb, *rest = [token.word for token in tokens if not token.depth and token.word not in {*_WRAPPERS, "(", ")"}] or [
        ""
    ]
    if verb in ("install", "export") or [verb, *rest[:1]] == ["update", "extensions"]:
        raise RefusedError(f"{verb.upper()} could download or replace files, so `lhmst sql` does not run it.")
    if verb in ("set", "reset") or (verb == "pragma" and rest[:1] and ("=" in rest or rest[0].startswith("enable_"))):
        setting = next((word for word in rest if word not in ("global", "session", "local")), "")
        if setting not in _SETTINGS:
            raise RefusedError(f"`lhmst sql` changes only these settings: {', '.join(sorted(_SETTINGS - {'time'}))}.")
    if functions := _WRITING_FUNCTIONS.intersection(word for word, after in pairwise(words) if after == "("):
        raise RefusedError(f"{min(functions)} could replace files, so `lhmst sql` does not run it.")

    # DuckDB takes a COPY inside WITH, EXPLAIN and PREPARE too, and calls the first a SELECT.
    targets = [
        (start, place)
        for start, copy in enumerate(tokens)
        if copy.text.lower() == "copy"
        for place in range(start + 2, len(tokens) - 1)
        if tokens[place].text.lower() == "to" and tokens[place].depth == copy.depth and words[place - 1] != "similar"
    ]
    if not targets:
        return None
    start, place = targets[0]
    if start or len(targets) > 1 or not _PLAIN_STRING.fullmatch(tokens[place + 1].text):
        raise RefusedError("Write it as COPY ... TO 'FILE', in a statement of its own, so that no file is replaced.")
    return tokens[place + 1]


def _tokens(statement: str) -> list[_Token]:
    import duckdb

    encoded, tokens, depth = statement.encode(), [], 0
    for (start, kind), (end, _) in pairwise([*duckdb.tokenize(statement), (len(encoded), None)]):
        text = encoded[start:end].decode().strip()
        if kind != duckdb.token_type.comment and text != ";":
            depth -= text == ")"
            tokens.append(_Token(start, text, depth))
            depth += text == "("
    return tokens
