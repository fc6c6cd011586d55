"""Results go to standard output and all else to standard error, both as plain text."""

import dataclasses
import json
import math
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal

# A file name may hold a terminal's control codes, or bytes that are no text at all.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def say(text: str) -> None:
    print(printable(text))


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def show(result: object, text: str, as_json: bool, notices: Iterable[str] = ()) -> None:
    for notice in notices:
        warn(f"Note: {notice}")
    if as_json:
        print(json.dumps(_plain(result), indent=2, default=str))
    else:
        say(text)


def table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Aligned columns under their names, with numbers to the right."""
    lines = [[_cell(value) for value in row] for row in [columns, *rows]]
    widths = [max(map(_width, cells)) for cells in zip(*lines, strict=True)]
    numeric = [any(type(row[index]) in (int, float, Decimal) for row in rows) for index in range(len(columns))]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(_padded, line, widths, numeric)).rstrip() for line in lines)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return str(float(f"{value:.7g}"))
    return "" if value is None else printable(str(value)).replace("\n", "\\n")


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text if not unicodedata.combining(c))


def _padded(text: str, width: int, to_the_right: bool) -> str:
    padding = " " * (width - _width(text))
    return padding + text if to_the_right else text + padding


def _plain(value: object) -> object:
    """Records become objects, and NaN, which JSON lacks, becomes null."""
    if dataclasses.is_dataclass(value):
        value = vars(value)
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value
