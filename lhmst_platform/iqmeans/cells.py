"""The cells of a grid, which are all that is kept of a stream: training the grid, finding cells, and their table."""

from collections.abc import Callable

import numpy as np

from lhmst_platform.errors import InputError
from lhmst_platform.iqmeans import tuning
from lhmst_platform.iqmeans.grid import ProductGrid, principal_frame
from lhmst_platform.iqmeans.masses import Masses, group_rows
from lhmst_platform.iqmeans.nearest import nearest_centres
from lhmst_platform.iqmeans.precision import DOUBLE, LARGEST_SINGLE
from lhmst_platform.iqmeans.search import search_all, search_groups
from lhmst_platform.iqmeans.starts import lloyd, search_exactly
from lhmst_platform.iqmeans.threads import ROWS_A_TASK, Parallel, serially, spans
from lhmst_platform.iqmeans.vectors import Chunk

_MOST_ROWS_A_STEP = 32 * ROWS_A_TASK


class CellTable:
    """A count, a mean and a scatter for each occupied cell. Means are in the vectors' own space.

    Room for every cell is reserved at once, and the system supplies only the pages that get written.
    """

    def __init__(self, grid: ProductGrid) -> None:
        self.grid = grid
        self._encoder = Encoder(grid)
        self._step = min(max(grid.side**2 // 8, 2 * ROWS_A_TASK), _MOST_ROWS_A_STEP)
        self._count = 0
        self._slots = np.zeros(grid.side**2, np.int32)  # for each cell: its row plus one, or 0
        self._cells = np.zeros(grid.side**2, np.int32)
        self._masses = Masses.empty(grid.side**2, len(grid.mean), grid.mean.dtype)

    @property
    def cells(self) -> np.ndarray:
        return self._cells[: self._count]

    @property
    def masses(self) -> Masses:
        return self._masses.take(slice(self._count))

    def add(self, chunk: Chunk, parallel: Parallel) -> None:
        """The vectors are converted a few at a time."""
        dtype = DOUBLE if chunk.largest > LARGEST_SINGLE else self._masses.means.dtype
        for span in spans(len(chunk.vectors), self._step):
            masses = chunk.masses(span, dtype)
            self.add_masses(masses if masses.weights.all() else masses.take(masses.weights > 0), parallel)

    def add_masses(self, masses: Masses, parallel: Parallel) -> None:
        if len(masses.means):
            self._absorb(self._encode(masses.means, parallel), masses)

    def rows_of(self, vectors: np.ndarray, parallel: Parallel) -> np.ndarray:
        """For each vector, the row of its cell in `masses`, or -1 if that cell is empty."""
        return self._slots[self._encode(vectors, parallel)] - 1

    def merge(self, other: "CellTable") -> None:
        if not all(np.array_equal(ours, theirs) for ours, theirs in zip(self.grid, other.grid, strict=True)):
            raise InputError("Only streams on one grid can be merged: give every worker the same `grid`.")
        self._absorb(other.cells, other.masses)

    def __getstate__(self) -> tuple[ProductGrid, np.ndarray, Masses]:
        return self.grid, self.cells, self.masses

    def __setstate__(self, state: tuple[ProductGrid, np.ndarray, Masses]) -> None:
        CellTable.__init__(self, state[0])
        self._absorb(*state[1:])

    def _encode(self, vectors: np.ndarray, parallel: Parallel) -> np.ndarray:
        return np.concatenate(parallel(lambda span: self._encoder.cells(vectors[span]), spans(len(vectors))))

    def _absorb(self, cells: np.ndarray, points: Masses) -> None:
        if points.means.itemsize > self._masses.means.itemsize:
            wider = np.zeros(self._masses.means.shape, DOUBLE)
            wider[: self._count] = self.masses.means
            self._masses = self._masses._replace(means=wider)
        points = points.as_type(self._masses.means.dtype)
        unseen = cells[self._slots[cells] == 0]
        fresh = unseen[np.sort(np.unique(unseen, return_index=True)[1])]  # in order of arrival, however chunks are cut
        self._slots[fresh] = self._count + 1 + np.arange(len(fresh))
        self._cells[self._count : self._count + len(fresh)] = fresh
        self._count += len(fresh)
        slots = self._slots[cells] - 1
        self._masses.absorb(points, np.arange(len(cells), dtype=np.int32), slots)
        if points.scatters.any():
            np.add.at(self._masses.scatters, slots, points.scatters)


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
