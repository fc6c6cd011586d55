"""Checking the user's vectors, and reading them a block at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from lhmst_platform.errors import InputError
from lhmst_platform.iqmeans.threads import spans

_LARGEST_VALUE = 1e14  # sums of squares stay inside float32
_MOST_DIMS = 16_384  # beyond it, the 8-bit search would round most coordinates to zero
_VALUES_A_BLOCK = 1 << 20


def is_chunked(source: Any) -> bool:
    """Whether this is a series of arrays rather than one array."""
    if isinstance(source, list | tuple):
        return len(source) > 0 and getattr(source[0], "ndim", 0) == 2
    return isinstance(source, Iterable) and not isinstance(source, str | bytes) and not hasattr(source, "shape")


def as_matrix(source: Any, dims: int | None) -> np.ndarray:
    """The [n, dims] array of numbers, not yet read if it is a memory map."""
    if hasattr(source, "toarray"):
        raise InputError("IQMeans takes no sparse input: pass a dense array, or dense chunks.")
    try:
        matrix = np.asarray(source)
        matrix = matrix.astype(np.float32) if matrix.dtype == object else matrix
    except ValueError as error:
        raise InputError(f"The vectors must be rows of numbers, all of one length: {error}") from error
    if matrix.dtype.kind not in "buif":
        raise InputError(f"The vectors must hold real numbers, and these are of type {matrix.dtype}.")
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise InputError(f"Expected an array of shape (vectors, dimensions), and got the shape {matrix.shape}.")
    if matrix.shape[1] > _MOST_DIMS:
        raise InputError(f"Vectors may have {_MOST_DIMS:,} dimensions, not {matrix.shape[1]:,}. Reduce them by PCA.")
    if dims is not None and matrix.shape[1] != dims:
        raise InputError(f"Expected vectors of {dims} dimensions, as before, and these have {matrix.shape[1]}.")
    return matrix


def check_values(matrix: np.ndarray) -> None:
    if matrix.dtype.kind != "f" and matrix.itemsize <= 4:
        return
    for span in blocks(matrix):
        if not -_LARGEST_VALUE <= float(matrix[span].min()) <= float(matrix[span].max()) <= _LARGEST_VALUE:
            row = span.start + (np.abs(matrix[span].astype(np.float64)) <= _LARGEST_VALUE).all(axis=1).argmin()
            raise InputError(f"Row {row} holds NaN, infinity or a value beyond ±{_LARGEST_VALUE:g}.")


def checked_chunks(source: Any, dims: int | None) -> Iterator[np.ndarray]:
    """Each chunk is checked whole before it is handed on. One array is one chunk."""
    for chunk in source if is_chunked(source) else [source]:
        matrix = as_matrix(chunk, dims)
        check_values(matrix)
        dims = matrix.shape[1]
        yield matrix


def blocks(matrix: np.ndarray) -> list[slice]:
    return spans(len(matrix), max(1, _VALUES_A_BLOCK // matrix.shape[1]))


def as_float32(matrix: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(matrix, np.float32)


def regrouped(chunks: Iterable[np.ndarray], buffer: np.ndarray) -> Iterator[np.ndarray]:
    """The same rows in blocks that fill `buffer`, which each block overwrites."""
    filled = 0
    for chunk in chunks:
        while len(chunk):
            taken = min(len(chunk), len(buffer) - filled)
            buffer[filled : filled + taken], chunk = chunk[:taken], chunk[taken:]
            filled = (filled + taken) % len(buffer)
            if not filled:
                yield buffer
    if filled:
        yield buffer[:filled]
