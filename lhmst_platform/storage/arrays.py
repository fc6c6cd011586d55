"""Between Arrow columns and numpy arrays, and the set operations on ids that every stage needs."""

from collections.abc import Sequence
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa

_Items = TypeVar("_Items", bound=Sequence[Any] | np.ndarray)


def column(rows: pa.Table, name: str) -> np.ndarray:
    """A writable copy of a column without nulls; a fixed-size list gives one row of values for each row.

    numba compiles a kernel once more for read-only arrays, which Arrow's own views are.
    """
    values = rows[name].combine_chunks()
    if pa.types.is_fixed_size_list(values.type):
        return np.array(values.flatten()).reshape(len(values), values.type.list_size)
    return np.array(values)


def table_of(schema: pa.Schema, **columns: object) -> pa.Table:
    """Rows from arrays or lists. An array of two or more dimensions fills a fixed-size list column."""
    arrays = []
    for field in schema:
        values = columns[field.name]
        if pa.types.is_fixed_size_list(field.type) and isinstance(values, np.ndarray):
            flat = pa.array(values.reshape(-1), field.type.value_type)
            values = pa.FixedSizeListArray.from_arrays(flat, type=field.type)
        arrays.append(values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, field.type))
    return pa.Table.from_arrays(arrays, schema=schema)


def chunked(items: _Items, size: int) -> list[_Items]:
    """Consecutive slices of `size` items. The last may be shorter."""
    return [cast(_Items, items[start : start + size]) for start in range(0, len(items), size)]


def positions(rising: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted value is among the rising ones, or -1."""
    if not len(rising):
        return np.full(np.shape(wanted), -1)
    found = np.searchsorted(rising, wanted).clip(max=len(rising) - 1)
    return np.where(rising[found] == wanted, found, -1)


def ranks_within(groups: np.ndarray) -> np.ndarray:
    """0, 1, 2... along each run of equal values."""
    firsts = np.flatnonzero(np.diff(groups, prepend=groups[:1] - 1))
    return np.arange(len(groups)) - np.repeat(firsts, np.diff(firsts, append=len(groups)))


def distinct(values: np.ndarray) -> np.ndarray:
    """`np.unique` for integers. That one hashes, and takes fifty times as long as this on a million ids."""
    rising = np.sort(values, axis=None)
    return rising[np.diff(rising, prepend=rising[:1] - 1) != 0]


def among(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`np.isin`, by sorting for the same reason."""
    return positions(np.sort(others), values) >= 0
