"""The occupied cells of a grid: all that is kept of a stream of vectors."""

import numpy as np

from lhmst_platform.errors import InputError
from lhmst_platform.iqmeans.encoding import Encoder
from lhmst_platform.iqmeans.grid import ProductGrid
from lhmst_platform.iqmeans.masses import Masses
from lhmst_platform.iqmeans.precision import DOUBLE, LARGEST_SINGLE
from lhmst_platform.iqmeans.threads import ROWS_A_TASK, Parallel, spans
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
