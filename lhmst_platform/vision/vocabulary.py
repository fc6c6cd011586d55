"""The vocabulary: a fixed map from a RootSIFT descriptor to a visual word and to the descriptor that is stored."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lhmst_platform.errors import InputError
from lhmst_platform.iqmeans.grid import ProductGrid
from lhmst_platform.vision.features import TOP_LEVEL, pack, unpack

BUILTIN = Path(__file__).with_name("vocabulary.npz")

# A coordinate of a unit vector has a deviation of 1/8, and 16 even levels fit a Gaussian best a third of that apart.
_LEVELS_A_UNIT = 24
_MIDDLE_LEVEL = TOP_LEVEL / 2


class Vocabulary(NamedTuple):
    mean: np.ndarray  # float32 [SIFT_DIMENSIONS]
    projection: np.ndarray  # float32 [SIFT_DIMENSIONS, DIMENSIONS], which evens out the coordinates' variances
    grid: ProductGrid

    def encode(self, descriptors: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Words, int32 [n], and stored descriptors. Each kind has a grid of words."""
        vectors = reduce(descriptors, self.mean, self.projection)
        words = kinds * self.grid.side**2 + self.grid.cells(self.grid.project(vectors))
        return words.astype(np.int32), _stored(vectors)

    def permuted(self, stored: np.ndarray, order: np.ndarray) -> np.ndarray:
        """Nearly the stored form of `descriptors[:, order]`, for an order that pictures in general are blind to."""
        restoring = np.linalg.solve(self.projection.T @ self.projection, self.projection.T)
        return _stored(_unit(self.expand(stored) @ (restoring[:, order] @ self.projection)))

    def kinds(self, words: np.ndarray) -> np.ndarray:
        return words // self.grid.side**2

    def expand(self, stored: np.ndarray) -> np.ndarray:
        """float32 [n, DIMENSIONS], of about unit length."""
        return (unpack(stored) - np.float32(_MIDDLE_LEVEL)) / _LEVELS_A_UNIT

    def hamming_codes(self, words: np.ndarray, stored: np.ndarray) -> np.ndarray:
        """uint64 [n], the Hamming embedding: on which side of its word's centre a descriptor lies, by coordinate."""
        axes = np.hsplit(self.grid.projection, 2)
        first, second = (half @ half_axes.T for half, half_axes in zip(self.grid.words, axes, strict=True))
        # In eighths of a level, which fit a byte.
        first = np.rint(8 * ((first + self.grid.mean) * _LEVELS_A_UNIT + _MIDDLE_LEVEL)).clip(0, 120).astype(np.int8)
        second = np.rint(8 * second * _LEVELS_A_UNIT).clip(-120, 120).astype(np.int8)
        side = self.grid.side
        above = 8 * unpack(stored).view(np.int8) - first[words // side % side] > second[words % side]
        return np.packbits(above).view(np.uint64)


def reduce(descriptors: np.ndarray, mean: np.ndarray, projection: np.ndarray) -> np.ndarray:
    return _unit((descriptors - mean) @ projection)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]


def _stored(vectors: np.ndarray) -> np.ndarray:
    return pack(np.rint(vectors * _LEVELS_A_UNIT + _MIDDLE_LEVEL).clip(0, TOP_LEVEL).astype(np.uint8))


@lru_cache(maxsize=4)
def read_vocabulary(path: Path, side: int) -> Vocabulary:
    with np.load(path) as arrays:
        if f"words_{side}" not in arrays:
            raise InputError(f"The vocabulary {path.stem} was trained on too few photos for a grid_side of {side}.")
        grid = ProductGrid(arrays["grid_mean"], arrays["grid_projection"], arrays[f"words_{side}"].astype(np.float32))
        return Vocabulary(arrays["mean"], arrays["projection"], grid)
