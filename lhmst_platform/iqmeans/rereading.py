"""One pass over the real vectors, after their cells have been clustered.

A cell is coarser than a cluster's border, so means of cells are blurred. Here the grid only says where a vector
starts: at its cell's cluster, from which it walks through the short lists to a nearer centre.
"""

from collections.abc import Iterable

import numpy as np

from lhmst_platform.iqmeans.cells import CellTable
from lhmst_platform.iqmeans.masses import Masses
from lhmst_platform.iqmeans.moves import propose_moves
from lhmst_platform.iqmeans.search import search_all
from lhmst_platform.iqmeans.shortlists import nearby_centres
from lhmst_platform.iqmeans.threads import Parallel

_STEPS = 2
_PRIOR_SHARE = 0.02  # of a cluster's weight stays on its old centre, which steadies it through the first blocks


def reread(
    blocks: Iterable[np.ndarray],
    table: CellTable,
    cell_labels: np.ndarray,
    clusters: Masses,
    shortlist: int,
    rng: np.random.Generator,
    parallel: Parallel,
) -> np.ndarray:
    """Better centres. They move after each block, and earlier blocks, which saw worse centres, count for less."""
    running = Masses(clusters.means.copy(), clusters.weights * _PRIOR_SHARE, np.zeros(len(clusters.means)))
    centres, unweighted = running.means, np.ones(len(clusters.means), np.float32)
    shortlists = nearby_centres(centres, shortlist, rng, parallel)
    for block in blocks:
        cell_rows = table.rows_of(block, parallel)
        labels = cell_labels[cell_rows]
        strays = np.flatnonzero((cell_rows < 0) | (labels < 0)).astype(np.int32)
        labels[strays], _ = search_all(block, strays, centres)
        for _ in range(_STEPS):
            rows, targets = propose_moves(block, labels, centres, shortlists, unweighted, unweighted, parallel)
            labels[rows] = targets
        # By each cluster's own progress, so that a sorted stream does not fade a cluster that it has left behind.
        running.weights[:] *= running.weights / (running.weights + 0.5 * np.bincount(labels, minlength=len(centres)))
        running.absorb(Masses.of_vectors(block), np.arange(len(block), dtype=np.int32), labels)
    return centres
