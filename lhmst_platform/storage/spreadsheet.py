"""CSV that a spreadsheet opens as the data that it is."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_cell(value: object) -> object:
    """An apostrophe goes before text that a spreadsheet would run as a formula."""
    if isinstance(value, tuple):
        return list(value)
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # Without the byte-order mark, Excel would not read it as UTF-8.
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        write_rows(file, header, rows)


def write_rows(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(file)
    writer.writerow(header)
    writer.writerows(map(_as_cell, row) for row in rows)
