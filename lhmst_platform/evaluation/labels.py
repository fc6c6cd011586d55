"""Reading labels from a CSV file or a data frame, and finding the files that its rows name."""

import csv
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import pyarrow as pa

from lhmst_platform.collection.roots import cause_of
from lhmst_platform.errors import InputError

_FILE_HEADERS = ("file", "path", "filename", "filepath", "image", "photo")
_LABEL_HEADERS = ("label", "object", "class")
_DELIMITERS = ",;\t|"
_MOST_LINES_ABOVE_HEADER = 20
_MOST_BYTES = 1 << 30

# Other tools write these for a missing value. Read as a label, one would make unrelated photos a true group.
_PLACEHOLDERS = {"na", "n/a", "#n/a", "nan", "null", "none", r"\n", "-", "-1"}


class _Header(NamedTuple):
    line: int
    delimiter: str
    width: int
    file_column: int
    label_column: int


def read_labels(csv_path: Path) -> dict[str, str]:
    """The label for each file name. An empty label says that the file belongs with no other."""
    try:
        if csv_path.stat().st_size > _MOST_BYTES:
            raise ValueError("it is larger than 1 GiB, the limit for a labels file")
        with csv_path.open(encoding="utf-8-sig", newline="") as file:
            return _checked(_cells(file, _find_header(file)))
    except OSError as error:
        raise InputError(f"{csv_path} cannot be read: {cause_of(error)}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f'{csv_path} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except (ValueError, csv.Error) as error:
        raise InputError(f"{csv_path}: {error}.") from error


def labels_of_frame(frame: object) -> dict[str, str]:
    """As `read_labels`, for whatever Arrow makes a table of: pandas, Polars, DuckDB. A missing value is no label."""
    try:
        table = pa.table(frame)
        names = list(map(_letters, table.column_names))
        files, labels = (_column(names, headers) for headers in (_FILE_HEADERS, _LABEL_HEADERS))
        if files is None or labels is None:
            raise ValueError('it needs the columns "file" and "label"')
        rows = enumerate(zip(table[files].to_pylist(), table[labels].to_pylist(), strict=True))
        cells = ((f"row {row}", str(name or ""), _as_label(label)) for row, (name, label) in rows if _is_given(label))
        return _checked(cells)
    except (TypeError, ValueError) as error:
        raise InputError(f"The table of labels cannot be used: {str(error).rstrip('.')}.") from error


def _is_given(label: object) -> bool:
    return label is not None and not (isinstance(label, float) and math.isnan(label))


def _as_label(value: object) -> str:
    """pandas makes floats of class numbers as soon as one is missing."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def lookalikes(labels: Iterable[str]) -> list[list[str]]:
    """The groups of labels that differ only in case or punctuation, which is usually a slip."""
    spellings = defaultdict(list)
    for label in sorted(set(labels) - {""}):
        spellings[_letters(label)].append(label)
    return [group for group in spellings.values() if len(group) > 1]


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text)).casefold()


def _find_header(file: IO[str]) -> _Header:
    """The header also tells the delimiter. Lines above it, such as a title, are passed over."""
    for number, line in enumerate(islice(file, _MOST_LINES_ABOVE_HEADER + 1), start=1):
        for delimiter in _DELIMITERS:
            names = [_letters(cell) for cell in next(csv.reader([line], delimiter=delimiter))]
            file_column, label_column = (_column(names, headers) for headers in (_FILE_HEADERS, _LABEL_HEADERS))
            if file_column is not None and label_column is not None:
                return _Header(number, delimiter, len(names), file_column, label_column)
    raise ValueError('there is no header line with the columns "file" and "label"')


def _column(names: list[str], headers: Iterable[str]) -> int | None:
    for header in headers:
        if names.count(header) > 1:
            raise ValueError(f'more than one column is named "{header}"')
        if header in names:
            return names.index(header)
    return None


def _cells(file: IO[str], header: _Header) -> Iterator[tuple[str, str, str]]:
    for line, cells in _numbered_rows(file, header):
        if any(cells[header.width :]):
            raise ValueError(f"line {line} has more cells than the header. Quote one that holds {header.delimiter!r}")
        cells += [""] * header.width
        yield f"line {line}", cells[header.file_column], cells[header.label_column]


def _checked(rows: Iterable[tuple[str, str, str]]) -> dict[str, str]:
    """Each row is its place, a file name and a label."""
    labels: dict[str, str] = {}
    for place, name, written in rows:
        label = unicodedata.normalize("NFC", written)
        if not name:
            raise ValueError(f"{place} names no file")
        if label.lower() in _PLACEHOLDERS:
            raise ValueError(
                f'{place} has the label "{label}", which may stand for no label. Leave the cell empty for a photo '
                "that belongs with no other, or rename the label"
            )
        if labels.setdefault(name, label) != label:
            raise ValueError(f'{place} labels {name} "{label}", and an earlier one labels it "{labels[name]}"')
    return labels


def _numbered_rows(file: IO[str], header: _Header) -> Iterator[tuple[int, list[str]]]:
    """The stripped cells of each row that has any."""
    rows = csv.reader(file, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line = header.line + 1
    try:
        for row in rows:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = header.line + rows.line_num + 1
    except csv.Error as error:
        raise ValueError(f"the quotes on line {line} are not balanced ({error})") from error


class LabelledFiles(NamedTuple):
    labels: dict[str, str]  # by the file's path
    unmatched: dict[str, str]  # what is wrong with each name that labels no file


def match_files(labels: dict[str, str], paths: Iterable[str]) -> LabelledFiles:
    """A name fits the file with that path, or else the one file whose path ends like it, or that it ends like."""
    known = set(paths)
    by_path, by_ending = defaultdict(list), defaultdict(list)
    for path in known:
        whole, *endings = _endings(path)
        by_path[whole].append(path)
        for ending in endings:
            by_ending[ending].append(path)

    def fitting(name: str) -> list[str]:
        whole, *endings = _endings(name)
        ends_like = (by_path[ending] for ending in endings if ending in by_path)
        return by_path.get(whole) or by_ending.get(whole) or next(ends_like, [])

    matched = LabelledFiles({}, {})
    # Exact paths go first, so that a name that only ends like a file cannot take it from its own row.
    for name in sorted(labels, key=lambda name: (name not in known, name)):
        files = [name] if name in known else fitting(name)
        if len(files) != 1:
            matched.unmatched[name] = f"fits {len(files):,} files" if files else "matches no file"
        elif matched.labels.setdefault(files[0], labels[name]) != labels[name]:
            matched.unmatched[name] = f"fits {files[0]}, which another row labels differently"
    return matched


def _endings(path: str) -> list[str]:
    """a/b/c, b/c and c, in one Unicode form and with one kind of slash."""
    parts = [part for part in re.split(r"[/\\]", unicodedata.normalize("NFC", path.strip())) if part not in ("", ".")]
    return ["/".join(parts[start:]) for start in range(max(1, len(parts)))]
