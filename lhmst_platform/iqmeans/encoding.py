"""Training a tight grid for a stream, and finding its vectors' cells quickly."""

from collections.abc import Callable

import numpy as np

from lhmst_platform.iqmeans import tuning
from lhmst_platform.iqmeans.grid import ProductGrid, principal_frame
from lhmst_platform.iqmeans.masses import Masses, group_rows
from lhmst_platform.iqmeans.nearest import nearest_centres
from lhmst_platform.iqmeans.precision import DOUBLE
from lhmst_platform.iqmeans.search import search_all, search_groups
from lhmst_platform.iqmeans.starts import lloyd, search_exactly
from lhmst_platform.iqmeans.threads import Parallel, serially


class Encoder:
    """Like `ProductGrid.cells`, but approximate. A vector gets the same cell whichever others come with it."""

    def __init__(self, grid: ProductGrid) -> None:
        self.grid = grid
        self._halves = [_word_finder(words) for words in grid.words]

    def cells(self, vectors: np.ndarray) -> np.ndarray:
        centred = self.grid.centred(vectors)
        first, second = (
            nearest(centred @ axes)
            for nearest, axes in zip(self._halves, np.hsplit(self.grid.projection, 2), strict=True)
        )
        return first * self.grid.side + second


def _word_finder(words: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Words that need float64 lie too close together for a search in 8 bits."""
    if words.dtype == DOUBLE:
        return lambda half: nearest_centres(half, words, serially)[0]
    return _RegionSearch(words).nearest


class _RegionSearch:
    """Finds the nearest of a few regions, and then the nearest of the words around that region."""

    def __init__(self, words: np.ndarray) -> None:
        self._words = words
        count = len(words) // tuning.WORDS_A_REGION if len(words) > 1.5 * tuning.WORDS_A_LIST else 1
        self._regions = lloyd(Masses.of_vectors(words), _all_rows(words), words[:count].copy(), 8)[0].means
        scores = 0.5 * (words**2).sum(axis=1) - self._regions @ words.T
        self._lists = scores.argsort(axis=1, kind="stable")[:, : tuning.WORDS_A_LIST if count > 1 else None].astype(
            np.int32
        )
        self._factors = np.ones(self._lists.shape, np.float32)

    def nearest(self, half: np.ndarray) -> np.ndarray:
        rows, offsets = group_rows(search_all(half, _all_rows(half), self._regions)[0], len(self._regions))
        words = np.empty(len(half), np.int32)
        words[rows], _ = search_groups(half, rows, offsets, self._regions, self._words, self._lists, self._factors)
        return words


def train_tight_grid(sample: np.ndarray, side: int, rng: np.random.Generator, parallel: Parallel) -> ProductGrid:
    """Turn the axes, in alternation with k-means steps, so that cells fit the sample more closely.

    It starts from the better of two splits: balanced principal axes, and the vectors' own two halves, which suit
    descriptors such as SIFT whose halves describe different places.
    """
    dims = min(sample.shape[1] + sample.shape[1] % 2, tuning.GRID_DIMS)
    trial = rng.choice(sample, min(len(sample), tuning.TRIAL_A_WORD * side), replace=False)
    mean, principal = principal_frame(trial, dims, sample.dtype)
    attempts = []
    for projection in (principal, np.eye(sample.shape[1], dims, dtype=sample.dtype)):
        words = np.stack(np.hsplit((trial[:side] - mean) @ projection, 2))
        attempts.append(_tighten(ProductGrid(mean, projection, words), trial, tuning.TRIAL_STEPS, parallel))
    best, _ = min(attempts, key=lambda attempt: attempt[1])
    return _tighten(best, sample, tuning.FINAL_STEPS, parallel)[0]


def _tighten(grid: ProductGrid, sample: np.ndarray, steps: int, parallel: Parallel) -> tuple[ProductGrid, float]:
    """A better grid, and its summed squared error."""
    centred, projection, words = sample - grid.mean, grid.projection, grid.words.copy()

    def improve_words(half: int) -> np.ndarray:
        points = Masses.of_vectors(centred @ np.hsplit(projection, 2)[half])
        search = search_exactly if words.dtype == DOUBLE else search_all
        clusters, labels = lloyd(points, _all_rows(centred), words[half], 1, search)
        words[half] = clusters.means
        return clusters.means[labels]

    for _ in range(steps):
        quantised = np.hstack(parallel(improve_words, range(2)))
        left, _, right = np.linalg.svd(centred.T @ quantised, full_matrices=False)
        projection = left @ right
    centred -= quantised @ projection.T
    return ProductGrid(grid.mean, projection, words), float(np.vdot(centred, centred))


def _all_rows(vectors: np.ndarray) -> np.ndarray:
    return np.arange(len(vectors), dtype=np.int32)
