"""IQ-means as Avrithis, Kalantidis, Anagnostopoulos and Emiris published it (ICCV 2015)."""

import numpy as np

from lhmst_platform.iqmeans.cells import CellTable
from lhmst_platform.iqmeans.grid import ProductGrid
from lhmst_platform.iqmeans.masses import Masses
from lhmst_platform.iqmeans.nearest import squared_distances
from lhmst_platform.iqmeans.purging import kept_as_published
from lhmst_platform.iqmeans.solver import Effort, Solution
from lhmst_platform.iqmeans.threads import Parallel, joined, spans
from lhmst_platform.numerics.kernels import kernel

PUBLISHED_SIDE = 512
PUBLISHED_ITERATIONS = 20
_WINDOW = 16
_TARGET = 5  # a centre's search stops at this many times the points of an average cluster
_CENTRES_A_TASK = 512


def solve_as_published(
    table: CellTable, count: int, tau: float | None, effort: Effort, rng: np.random.Generator, parallel: Parallel
) -> Solution:
    """From random cells, or from given centres.

    A cell that no centre reaches has the label -1, and a centre that wins no cell is lost.
    """
    cells = table.masses
    count = min(count, len(cells.means))
    drawn = rng.choice(len(cells.means), count, replace=False, p=cells.weights / cells.weights.sum())
    centres = effort.init.astype(cells.means.dtype) if isinstance(effort.init, np.ndarray) else cells.means[drawn]
    iterations = max(effort.passes, 1)
    for _ in range(iterations):
        labels = assign_cells(table, centres, parallel)
        reached = np.flatnonzero(labels >= 0).astype(np.int32)
        clusters = Masses.empty(len(centres), centres.shape[1], centres.dtype)
        clusters.absorb(cells, reached, labels[reached])
        kept = clusters.weights > 0
        if tau is not None:
            inside_cells = np.bincount(labels[reached], cells.scatters[reached], len(centres))
            whole = clusters._replace(scatters=clusters.scatters + inside_cells)
            kept[kept] = kept_as_published(whole.take(kept), tau, rng, parallel)
        centres = clusters.means[kept]
    renumbered = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1).astype(np.int32)
    return Solution(renumbered[labels], clusters.take(kept), iterations)


def assign_cells(table: CellTable, centres: np.ndarray, parallel: Parallel) -> np.ndarray:
    """The inverted search: for each occupied cell, the nearest of the centres that reached it, or -1."""
    populations = np.zeros(table.grid.side**2)
    populations[table.cells] = table.masses.weights
    target = _TARGET * table.masses.weights.sum() / len(centres)
    owners, least = np.full(len(populations), -1, np.int32), np.full(len(populations), np.inf)
    window = min(_WINDOW, table.grid.side)
    tasks = spans(len(centres), _CENTRES_A_TASK)
    windows = parallel(lambda span: _nearest_words(table.grid, centres[span], window), tasks)
    words, distances = joined(windows)
    _visit(words, distances, table.grid.side, populations, target, np.empty(window, np.int64), owners, least)
    return owners[table.cells]


def _nearest_words(grid: ProductGrid, centres: np.ndarray, window: int) -> tuple[np.ndarray, np.ndarray]:
    """Words and their squared distances, [centres, 2, window], nearest first."""
    halves = np.stack(np.hsplit(grid.project(centres), 2))
    distances = np.stack([squared_distances(*pair) for pair in zip(halves, grid.words, strict=True)])
    words = np.argpartition(distances, window - 1, axis=2)[..., :window]
    words = np.take_along_axis(words, np.take_along_axis(distances, words, axis=2).argsort(axis=2), axis=2)
    nearest = np.take_along_axis(distances, words, axis=2)
    return words.transpose(1, 0, 2).copy(), nearest.transpose(1, 0, 2).copy()


@kernel
def _visit(
    words: np.ndarray,
    distances: np.ndarray,
    side: int,
    populations: np.ndarray,
    target: float,
    columns: np.ndarray,
    owners: np.ndarray,
    least: np.ndarray,
) -> None:
    # The paper's priority queue holds the next cell of each row of the window. So few are scanned faster than heaped.
    window = len(columns)
    for centre in range(len(words)):
        for row in range(window):
            columns[row] = 0
        seen = 0.0
        for _ in range(window * window):
            best_row, best = 0, np.inf
            for row in range(window):
                if columns[row] < window and distances[centre, 0, row] + distances[centre, 1, columns[row]] < best:
                    best_row, best = row, distances[centre, 0, row] + distances[centre, 1, columns[row]]
                if columns[row] == 0:
                    break
            cell = words[centre, 0, best_row] * side + words[centre, 1, columns[best_row]]
            columns[best_row] += 1
            if best < least[cell]:
                least[cell], owners[cell] = best, centre
            seen += populations[cell]
            if seen >= target:
                break
