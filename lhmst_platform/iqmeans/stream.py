"""Vectors that arrive in chunks: held as they are while they fit a buffer, and as cells from then on."""

import numpy as np

from lhmst_platform.iqmeans.cells import CellTable
from lhmst_platform.iqmeans.encoding import SAMPLE_A_WORD, train_tight_grid
from lhmst_platform.iqmeans.grid import ProductGrid
from lhmst_platform.iqmeans.masses import Masses
from lhmst_platform.iqmeans.threads import Parallel
from lhmst_platform.iqmeans.vectors import as_float32

_SAMPLE_SHARE = 0.4  # of the buffer: training holds five arrays of the sample's size, in the room that cells take later


class Stream:
    """`earlier` are the clusters of a fit that kept no vectors. They go on as heavy points."""

    def __init__(self, buffer_rows: int, side: int, grid: ProductGrid | None, earlier: Masses, seed: int) -> None:
        self._earlier = earlier
        self._buffer_rows, self._side, self._seed = buffer_rows, side, seed
        self._held: list[np.ndarray] = []
        self.table = None if grid is None else CellTable(grid)
        self.count = 0

    def add(self, chunk: np.ndarray, parallel: Parallel) -> None:
        if self.table is None and self.count + len(chunk) <= self._buffer_rows:
            self._held.append(np.array(chunk, np.float32, order="C"))
        elif self.table is None:
            self.table, self._held = self._cells_of([*self._held, chunk], parallel), []
        else:
            self.table.add(chunk, parallel)
        self.count += len(chunk)

    def held(self) -> Masses:
        """The points of a stream that has no table yet: its vectors, and then the earlier clusters."""
        self._held = [np.concatenate(self._held)]
        return Masses.of_vectors(self._held[0]).followed_by(self._earlier)

    def cells(self, parallel: Parallel) -> CellTable:
        """Asking early leaves the stream as it is, so its grid can still learn from the vectors to come."""
        return self.table or self._cells_of(self._held, parallel)

    def _cells_of(self, chunks: list[np.ndarray], parallel: Parallel) -> CellTable:
        rng = np.random.default_rng(self._seed)
        starts = np.cumsum([0] + [len(chunk) for chunk in chunks])
        side = min(self._side, starts[-1])
        size = min(starts[-1], SAMPLE_A_WORD * side, max(side, int(_SAMPLE_SHARE * self._buffer_rows)))
        drawn = np.sort(rng.choice(starts[-1], size, replace=False))
        drawn_of_chunks = zip(chunks, np.split(drawn, np.searchsorted(drawn, starts[1:-1])), starts, strict=False)
        sample = np.concatenate([as_float32(chunk[rows - start]) for chunk, rows, start in drawn_of_chunks])
        table = CellTable(train_tight_grid(sample, side, rng, parallel))
        del sample
        if len(self._earlier.means):
            table.add_masses(self._earlier, parallel)
        for chunk in chunks:
            table.add(chunk, parallel)
        return table
