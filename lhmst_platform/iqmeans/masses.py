"""Sets of vectors that are known by their statistics alone: cells and clusters."""

from typing import NamedTuple

import numpy as np

from lhmst_platform.iqmeans.threads import ROWS_A_TASK, Parallel
from lhmst_platform.iqmeans.vectorised import add_in_any_order, prefetch_row
from lhmst_platform.numerics.kernels import kernel

_ROWS_AHEAD = 8
_MOST_SUMMING_TASKS = 16


class Masses(NamedTuple):
    """A single vector is a mass too, of weight 1 and no scatter. The masses that get clustered are called points."""

    means: np.ndarray  # [n, d]: float32, or float64 where that is too coarse
    weights: np.ndarray  # float64 [n]
    scatters: np.ndarray  # float64 [n]: the summed squared distances to the mean

    @classmethod
    def empty(cls, count: int, dims: int, dtype: np.dtype) -> "Masses":
        return cls(np.zeros((count, dims), dtype), np.zeros(count), np.zeros(count))

    @classmethod
    def of_vectors(cls, vectors: np.ndarray) -> "Masses":
        return cls(vectors, np.ones(len(vectors)), np.zeros(len(vectors)))

    def take(self, rows: np.ndarray | slice) -> "Masses":
        return Masses(self.means[rows], self.weights[rows], self.scatters[rows])

    def as_type(self, dtype: np.dtype) -> "Masses":
        return self._replace(means=np.ascontiguousarray(self.means, dtype))

    def absorb(self, points: "Masses", rows: np.ndarray, labels: np.ndarray) -> None:
        """Add the point `rows[i]` to the mass `labels[i]`. The points' own scatters are left to the caller."""
        _absorb(points.means, points.weights, rows, labels, self.means, self.weights, self.scatters)


def group_rows(labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows and offsets such that `rows[offsets[g]:offsets[g + 1]]` have the label g, in rising order."""
    offsets = np.zeros(count + 1, np.int64)
    np.cumsum(np.bincount(labels, minlength=count), out=offsets[1:])
    rows = np.empty(len(labels), np.int32)
    _deal(labels, offsets.copy(), rows)
    return rows, offsets


def summarise(points: Masses, labels: np.ndarray, count: int, parallel: Parallel) -> Masses:
    """The clusters that `labels` make."""
    clusters = Masses.empty(count, points.means.shape[1], points.means.dtype)
    # A task takes a range of clusters, so that no two threads write to one, and reads their rows in memory's order.
    tasks = min(-(-len(labels) // ROWS_A_TASK), _MOST_SUMMING_TASKS)
    rows, offsets = group_rows(labels // -(-count // tasks), tasks)
    parallel(lambda part: clusters.absorb(points, part, labels[part]), np.split(rows, offsets[1:-1]))
    return clusters


@kernel
def _deal(labels: np.ndarray, cursors: np.ndarray, rows: np.ndarray) -> None:
    for row in range(len(labels)):
        rows[cursors[labels[row]]] = row
        cursors[labels[row]] += 1


@kernel
def _absorb(
    vectors: np.ndarray,
    vector_weights: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    scatters: np.ndarray,
) -> None:
    # Running means, since sums of many vectors would lose the digits that tell means apart.
    for place in range(len(rows)):
        ahead = min(place + _ROWS_AHEAD, len(rows) - 1)
        prefetch_row(vectors, rows[ahead])
        prefetch_row(means, labels[ahead])
        row, label = rows[place], labels[place]
        before = weights[label]
        weights[label] = before + vector_weights[row]
        share = means.dtype.type(vector_weights[row] / weights[label])
        distance = means.dtype.type(0)
        for axis in range(vectors.shape[1]):
            step = vectors[row, axis] - means[label, axis]
            means[label, axis] += share * step
            distance = add_in_any_order(distance, step * step)
        scatters[label] += before * share * distance
