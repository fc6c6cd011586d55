"""Vectors that arrive in chunks: held as they are while they fit a budget, then as cells, and read a second time."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from lhmst_platform.errors import InputError
from lhmst_platform.iqmeans import tuning
from lhmst_platform.iqmeans.cells import CellTable, train_tight_grid
from lhmst_platform.iqmeans.grid import ProductGrid
from lhmst_platform.iqmeans.masses import Masses
from lhmst_platform.iqmeans.moves import propose_moves
from lhmst_platform.iqmeans.nearest import nearest_centres
from lhmst_platform.iqmeans.precision import DOUBLE, LARGEST_SINGLE, SINGLE, working_type
from lhmst_platform.iqmeans.shortlists import nearby_centres
from lhmst_platform.iqmeans.solver import Solution
from lhmst_platform.iqmeans.threads import Parallel
from lhmst_platform.iqmeans.vectors import Chunk, regrouped

_BYTES_A_POINT = 112  # beside its mean: weight, scatter, slot, label and the temporaries of a pass
_BYTES_A_CLUSTER = 1024  # beside six copies of its centre and two of its list
_WORKSPACE_SHARE = 0.1  # for the threads' blocks
_BUFFER_SHARE = 0.3
_SAMPLE_SHARE = 0.4  # of the buffer: training holds five arrays of the sample's size, in the room that cells take later
_FEWEST_POINTS_A_CLUSTER = 4
_ROWS_A_CLUSTER = 64  # in a block of the second reading: enough to pay for rounding a cluster's list
_FEWEST_ROWS_A_BLOCK = 1 << 16


class Budget(NamedTuple):
    """Counts of points. Either all the vectors are held, or a buffer of them beside the cells."""

    vectors: int
    buffer: int
    largest_side: int
    default_side: int
    memory_mb: float


def plan(memory_mb: float, dims: int, clusters: int, shortlist: int, dtype: np.dtype) -> Budget:
    a_point = dtype.itemsize * dims + _BYTES_A_POINT
    a_cluster = 6 * dtype.itemsize * dims + 8 * min(shortlist, clusters) + _BYTES_A_CLUSTER
    points = int(memory_mb * 2**20 * (1 - _WORKSPACE_SHARE) - clusters * a_cluster) // a_point
    if points < _FEWEST_POINTS_A_CLUSTER * clusters:
        needed = clusters * (a_cluster + _FEWEST_POINTS_A_CLUSTER * a_point) / (1 - _WORKSPACE_SHARE) / 2**20
        raise InputError(
            f"{clusters:,} clusters in {dims} dimensions need memory_mb={math.ceil(needed)} or more, not {memory_mb}."
        )
    buffer = int(points * _BUFFER_SHARE)
    largest_side = math.isqrt(points - buffer)
    wanted_side = max(tuning.SMALLEST_DEFAULT_SIDE, math.isqrt(tuning.CELLS_A_CLUSTER * clusters))
    return Budget(points, buffer, largest_side, min(wanted_side, largest_side), memory_mb)


class Stream:
    """`earlier` are the clusters of a fit that kept no vectors. They go on as heavy points.

    Without a `grid`, one is trained: of exactly `side`, or else of `usual_side` as far as the budget allows.
    """

    def __init__(
        self,
        budget: Callable[[np.dtype], Budget],
        grid: ProductGrid | None,
        side: int | None,
        usual_side: int | None,
        earlier: Masses,
        seed: int,
    ) -> None:
        self._budget, self._earlier, self._seed = budget, earlier, seed
        self._side, self._usual_side = grid.side if grid else side, usual_side
        self._side_for(grid.mean.dtype if grid else SINGLE)
        self._held: list[Chunk] = []
        self._room = budget(SINGLE).buffer
        self.table = None if grid is None else CellTable(grid)
        self.count = 0

    def add(self, chunk: Chunk, parallel: Parallel) -> None:
        exact = SINGLE if np.can_cast(chunk.vectors.dtype, SINGLE) else DOUBLE
        needed = len(chunk.vectors) * exact.itemsize // SINGLE.itemsize
        if self.table:
            self.table.add(chunk, parallel)
        elif needed <= self._room:
            self._held.append(chunk._replace(vectors=np.array(chunk.vectors, exact, order="C")))
            self._room -= needed
        else:
            self.table, self._held = self._cells_of([*self._held, chunk], parallel), []
        self.count += len(chunk.vectors)

    def held(self) -> Masses:
        """The points of a stream that has no table yet: its vectors, and then the earlier clusters."""
        parts = [*(chunk.masses(slice(None), chunk.vectors.dtype) for chunk in self._held), self._earlier]
        points = Masses(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))
        return points.as_type(working_type(points.means))

    def cells(self, parallel: Parallel) -> CellTable:
        """Asking early leaves the stream as it is, so its grid can still learn from the vectors to come."""
        return self.table or self._cells_of(self._held, parallel)

    def _side_for(self, dtype: np.dtype) -> int:
        budget = self._budget(dtype)
        side = self._side or min(self._usual_side or budget.default_side, budget.largest_side)
        if side > budget.largest_side:
            raise InputError(
                f"memory_mb={budget.memory_mb} holds a grid of side {budget.largest_side}, and not {side}."
            )
        return side

    def _cells_of(self, chunks: list[Chunk], parallel: Parallel) -> CellTable:
        rng, count = np.random.default_rng(self._seed), sum(len(chunk.vectors) for chunk in chunks)
        largest = max(np.abs(self._earlier.means).max(initial=0), *(chunk.largest for chunk in chunks))
        dtype = working_type(_sample(chunks, min(count, tuning.SPACING_SAMPLE), DOUBLE, rng), float(largest))
        side = min(self._side_for(dtype), count)
        size = min(count, tuning.SAMPLE_A_WORD * side, max(side, int(_SAMPLE_SHARE * self._budget(dtype).buffer)))
        table = CellTable(train_tight_grid(_sample(chunks, size, dtype, rng), side, rng, parallel))
        table.add_masses(self._earlier, parallel)
        for chunk in chunks:
            table.add(chunk, parallel)
        return table


def _sample(chunks: list[Chunk], size: int, dtype: np.dtype, rng: np.random.Generator) -> np.ndarray:
    starts = np.cumsum([0] + [len(chunk.vectors) for chunk in chunks])
    drawn = np.sort(rng.choice(starts[-1], size, replace=False))
    drawn_of_chunks = zip(chunks, np.split(drawn, np.searchsorted(drawn, starts[1:-1])), starts, strict=False)
    return np.concatenate([chunk.vectors[rows - start] for chunk, rows, start in drawn_of_chunks], dtype=dtype)


def reread(
    chunks: Iterable[Chunk],
    most_rows: int,
    table: CellTable,
    start: Solution,
    shortlist: int,
    rng: np.random.Generator,
    parallel: Parallel,
) -> np.ndarray:
    """Better centres than those of the clustered cells, by one pass over the real vectors.

    A cell is coarser than a cluster's border, so means of cells are blurred. Here the grid only says where a vector
    starts: at its cell's cluster, from which it walks through the short lists to a nearer centre. Centres move after
    each block, and earlier blocks, which saw worse centres, count for less.
    """
    centres = start.clusters.means.copy()
    count, dims = centres.shape
    running = Masses(centres, start.clusters.weights * tuning.REREADING_PRIOR, np.zeros(count))
    shortlists, unweighted = nearby_centres(centres, shortlist, rng, parallel), np.ones(count, np.float32)
    buffer = Masses.empty(min(most_rows, max(_ROWS_A_CLUSTER * count, _FEWEST_ROWS_A_BLOCK)), dims, centres.dtype)
    for block in regrouped((_within_range(chunk, centres.dtype) for chunk in chunks), buffer):
        cell_rows = table.rows_of(block.means, parallel)
        labels = start.labels[cell_rows]
        if len(strays := np.flatnonzero((cell_rows < 0) | (labels < 0))):
            labels[strays], _ = nearest_centres(block.means[strays], centres, parallel)
        for _ in range(tuning.REREADING_STEPS):
            rows, targets = propose_moves(block.means, labels, centres, shortlists, unweighted, unweighted, parallel)
            labels[rows] = targets
        # By each cluster's own progress, so that a sorted stream does not fade a cluster that it has left behind.
        running.weights[:] *= running.weights / (running.weights + 0.5 * np.bincount(labels, block.weights, count))
        running.absorb(block, np.arange(len(labels), dtype=np.int32), labels)
    return centres


def _within_range(chunk: Chunk, dtype: np.dtype) -> Chunk:
    if dtype == SINGLE and chunk.largest > LARGEST_SINGLE:
        raise InputError(
            f"`refine` reads the same vectors again, and none of those held a value like {chunk.largest:g}."
        )
    return chunk
