"""The two-subspace product quantiser, shared by IQ-means and the matching vocabulary."""

from typing import NamedTuple

import numpy as np

from lhmst_platform.errors import InputError
from lhmst_platform.iqmeans.precision import DOUBLE, LARGEST_SINGLE, SINGLE, working_type

_TRAINING_ITERATIONS = 10
_SCORES_A_BLOCK = 1 << 17  # stays in the processor's cache between the product and the argmax


class ProductGrid(NamedTuple):
    """A vector's cell is `first * side + second`, from its nearest word in each half of the projected space.

    The arrays are float32, or all float64 for vectors that need it.
    """

    mean: np.ndarray  # [d]
    projection: np.ndarray  # [d, dims], orthonormal columns; an odd d gets one column of zeros
    words: np.ndarray  # [2, side, dims / 2]

    @property
    def side(self) -> int:
        return self.words.shape[1]

    def project(self, vectors: np.ndarray) -> np.ndarray:
        return self.centred(vectors) @ self.projection

    def centred(self, vectors: np.ndarray) -> np.ndarray:
        """In the grid's type. Vectors too far for that keep their side of the grid, which is all that a cell needs."""
        centred = np.subtract(vectors, self.mean)
        if centred.dtype != self.mean.dtype:
            centred = centred.clip(-LARGEST_SINGLE, LARGEST_SINGLE).astype(self.mean.dtype)
        return centred

    def nearest_words(self, projected: np.ndarray) -> np.ndarray:
        """int32 [n, 2]."""
        halves = np.hsplit(projected, 2)
        return np.stack([nearest_rows(half, words) for half, words in zip(halves, self.words, strict=True)], axis=1)

    def cells(self, projected: np.ndarray) -> np.ndarray:
        words = self.nearest_words(projected)
        return words[:, 0] * self.side + words[:, 1]


def train_grid(sample: np.ndarray, side: int, dims: int, rng: np.random.Generator) -> ProductGrid:
    """Keep the sample's `dims` principal axes, and find `side` words in each half of them by k-means."""
    if dims % 2 or not 0 < dims <= sample.shape[1] + 1:
        raise InputError(f"A grid on {sample.shape[1]}-dimensional vectors cannot have two equal halves of {dims}.")
    if not 0 < side <= len(sample):
        raise InputError(f"A grid with {side} words a half needs as many vectors to train on, and got {len(sample)}.")
    mean, projection = principal_frame(sample, dims, SINGLE if sample.dtype == SINGLE else working_type(sample))
    centred = np.subtract(sample, mean, dtype=mean.dtype)
    words = [_train_words(np.ascontiguousarray(half), side, rng) for half in np.hsplit(centred @ projection, 2)]
    return ProductGrid(mean, projection, np.stack(words))


def principal_frame(sample: np.ndarray, dims: int, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """A grid's `mean` and `projection`. Where float64 is needed, an outlier may drag a mean away from all the rest."""
    mean = (np.median(sample, axis=0) if dtype == DOUBLE else sample.mean(axis=0, dtype=DOUBLE)).astype(dtype)
    return mean, _balanced_axes(np.subtract(sample, mean, dtype=dtype), dims)


def nearest_rows(vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each vector, the position of the nearest of `rows`. Both should lie around the origin, for precision."""
    half_norms = 0.5 * np.einsum("ij,ij->i", rows, rows)
    step = max(256, _SCORES_A_BLOCK // len(rows))
    nearest = np.empty(len(vectors), np.int32)
    for start in range(0, len(vectors), step):
        scores = vectors[start : start + step] @ rows.T
        scores -= half_norms
        nearest[start : start + step] = scores.argmax(axis=1)
    return nearest


def _balanced_axes(centred: np.ndarray, dims: int) -> np.ndarray:
    """Deal the principal axes, largest first, to the half that has less variance so far and still has room."""
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    # An eigenvector's sign is arbitrary, and differs between builds of LAPACK.
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
    variances, axes = np.append(variances[::-1], 0), np.pad(axes[:, ::-1], ((0, 0), (0, 1)))
    halves: tuple[list[int], list[int]] = ([], [])
    for axis in range(dims):
        min(halves, key=lambda half: (len(half) == dims // 2, variances[half].sum())).append(axis)
    return np.ascontiguousarray(axes[:, halves[0] + halves[1]], centred.dtype)


def _train_words(vectors: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    words = vectors[rng.choice(len(vectors), side, replace=False)]
    columns = np.ascontiguousarray(vectors.T)
    for _ in range(_TRAINING_ITERATIONS):
        nearest = nearest_rows(vectors, words).astype(np.intp)
        counts = np.bincount(nearest, minlength=side)
        sums = np.stack([np.bincount(nearest, column, side) for column in columns], axis=1)
        words = (sums / np.maximum(counts, 1)[:, None]).astype(vectors.dtype)
        words[counts == 0] = vectors[rng.choice(len(vectors), np.count_nonzero(counts == 0), replace=False)]
    return words
