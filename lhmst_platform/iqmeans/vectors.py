"""Checking the user's vectors and weights, and reading them a block at a time."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from lhmst_platform.errors import InputError
from lhmst_platform.iqmeans.masses import Masses
from lhmst_platform.iqmeans.precision import LARGEST_DOUBLE
from lhmst_platform.iqmeans.threads import Parallel, spans

_LARGEST_WEIGHT = 1e15
_MOST_DIMS = 16_384  # beyond it, the 8-bit search would round most coordinates to zero
_VALUES_A_BLOCK = 1 << 20


class Chunk(NamedTuple):
    """Checked vectors, still in the user's type."""

    vectors: np.ndarray
    weights: np.ndarray | None
    largest: float  # of the values' magnitudes

    def masses(self, rows: slice, dtype: np.dtype) -> Masses:
        masses = Masses.of_vectors(np.ascontiguousarray(self.vectors[rows], dtype))
        return masses if self.weights is None else masses._replace(weights=self.weights[rows])


def is_chunked(source: Any) -> bool:
    """Whether this is a series of arrays rather than one array."""
    if isinstance(source, list | tuple):
        return len(source) > 0 and getattr(source[0], "ndim", 0) == 2
    return isinstance(source, Iterable) and not isinstance(source, str | bytes) and not hasattr(source, "shape")


def as_matrix(source: Any, dims: int | None) -> np.ndarray:
    """The [n, dims] array of numbers, not yet read if it is a memory map.

    Callers of scikit-learn's estimators, and its own checks, rely on some of the words in these messages.
    """
    if hasattr(source, "toarray"):
        raise InputError("IQMeans takes no sparse input: pass a dense array, or dense chunks.")
    try:
        matrix = np.asarray(source)
        matrix = matrix.astype(np.float64) if matrix.dtype == object else matrix
    except (ValueError, OverflowError) as error:
        raise InputError(f"The vectors must be rows of numbers, all of one length: {error}") from error
    if matrix.dtype.kind not in "buif":
        preface = "Complex data not supported. " if matrix.dtype.kind == "c" else ""
        raise InputError(f"{preface}The vectors must hold real numbers, and these are of type {matrix.dtype}.")
    if matrix.ndim != 2:
        raise InputError(f"Reshape your data to (vectors, dimensions): it has the shape {matrix.shape}.")
    if not matrix.shape[1]:
        raise InputError(f"The vectors have 0 feature(s) (shape={matrix.shape}) while a minimum of 1 is required.")
    if matrix.shape[1] > _MOST_DIMS:
        raise InputError(f"Vectors may have {_MOST_DIMS:,} dimensions, not {matrix.shape[1]:,}. Reduce them by PCA.")
    if dims is not None and matrix.shape[1] != dims:
        raise InputError(f"X has {matrix.shape[1]} features, but IQMeans is expecting {dims} features as input.")
    return matrix


def checked_chunks(source: Any, sample_weight: Any, dims: int | None, parallel: Parallel) -> Iterator[Chunk]:
    """Each chunk is checked whole before it is handed on. One array is one chunk."""
    if sample_weight is not None and is_chunked(source):
        raise InputError("sample_weight goes with one array. Give each chunk and its weights to `partial_fit`.")
    for chunk in source if is_chunked(source) else [source]:
        matrix = as_matrix(chunk, dims)
        dims = matrix.shape[1]
        yield Chunk(matrix, _checked_weights(sample_weight, len(matrix)), _largest_value(matrix, parallel))


def blocks(rows: int, columns: int) -> list[slice]:
    return spans(rows, max(1, _VALUES_A_BLOCK // columns))


def regrouped(chunks: Iterable[Chunk], buffer: Masses) -> Iterator[Masses]:
    """The same vectors and weights in blocks that fill `buffer`, which each block overwrites."""
    filled, room = 0, len(buffer.means)
    for vectors, weights, _ in chunks:
        start = 0
        while taken := min(len(vectors) - start, room - filled):
            rows, places = slice(start, start + taken), slice(filled, filled + taken)
            buffer.means[places], buffer.weights[places] = vectors[rows], 1 if weights is None else weights[rows]
            start, filled = start + taken, (filled + taken) % room
            if not filled:
                yield buffer
    if filled:
        yield buffer.take(slice(filled))


def _largest_value(matrix: np.ndarray, parallel: Parallel) -> float:
    def largest_in(span: slice) -> float:
        low, high = float(matrix[span].min()), float(matrix[span].max())
        if not -LARGEST_DOUBLE <= low <= high <= LARGEST_DOUBLE:
            row = span.start + (np.abs(matrix[span].astype(np.longdouble)) <= LARGEST_DOUBLE).all(axis=1).argmin()
            raise InputError(
                f"Row {row} holds NaN, infinity or a value beyond ±{LARGEST_DOUBLE:g}, where squares overflow."
            )
        return max(-low, high)

    return max(parallel(largest_in, blocks(*matrix.shape)), default=0)


def _checked_weights(sample_weight: Any, count: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold numbers: {error}") from error
    weights = weights if weights.ndim else np.full(count, weights)
    if weights.shape != (count,):
        raise InputError(f"sample_weight needs one number for each of {count} vectors, not the shape {weights.shape}.")
    if len(wrong := np.flatnonzero(~((weights >= 0) & (weights <= _LARGEST_WEIGHT)))):
        raise InputError(
            f"sample_weight must be from 0 to {_LARGEST_WEIGHT:g}, and is {weights[wrong[0]]} in row {wrong[0]}."
        )
    return weights
