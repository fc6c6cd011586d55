"""Set operations and hashes on arrays of ids."""

from collections.abc import Sequence
from typing import Any, TypeVar, cast

import numpy as np

_Items = TypeVar("_Items", bound=Sequence[Any] | np.ndarray)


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


def row_digests(*arrays: np.ndarray) -> np.ndarray:
    """uint64 [m]: a hash of each row of some arrays of 8-byte numbers, each [m] or [m, columns]."""
    digests = np.zeros(len(arrays[0]), np.uint64)
    for values in arrays:
        for words in np.atleast_2d(values.view(np.uint64).T):
            digests = scrambled(digests ^ words)
    return digests


def scrambled(words: np.ndarray) -> np.ndarray:
    """A fixed one-to-one hash of uint64 values: the output function of SplitMix64."""
    words = (words ^ (words >> 30)) * 0xBF58476D1CE4E5B9
    words = (words ^ (words >> 27)) * 0x94D049BB133111EB
    return words ^ (words >> 31)
