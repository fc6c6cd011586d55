"""Exact distances and nearest centres, on any data, at about the speed of a matrix product.

|x|² + |c|² - 2 x·c is fast, and loses all its digits where x and c are close and far from the origin. So here it only
rules centres out, with a margin for its rounding, and coordinate differences decide among those that are left.
"""

from typing import NamedTuple

import numpy as np

from lhmst_platform.iqmeans import tuning
from lhmst_platform.iqmeans.threads import Parallel, spans
from lhmst_platform.iqmeans.vectorised import add_in_any_order, larger
from lhmst_platform.numerics.kernels import kernel, subkernel

_SCORES_A_TILE = 1 << 18
_CENTRES_A_TILE = 2048
_DEPTH = 16  # scores that share one maximum
_VALUES_A_TASK = 1 << 18
_FARTHEST = 1e15  # in typical distances. Clipping there keeps squares inside float32, and makes no distance longer.
_UNDERFLOW = 1e-30
_TRIAL_ROWS = 128
_AXES_SAMPLE = 4096


def squared_distances(vectors: np.ndarray, others: np.ndarray) -> np.ndarray:
    """[n, m], for two arrays of one type. Each is right to about half the digits of that type, or more."""
    products = vectors @ others.T
    norms, other_norms = (np.einsum("ij,ij->i", rows, rows) for rows in (vectors, others))
    _complete_distances(vectors, others, norms, other_norms, np.sqrt(np.finfo(products.dtype).eps), products)
    return products


def nearest_centres(vectors: np.ndarray, centres: np.ndarray, parallel: Parallel) -> tuple[np.ndarray, np.ndarray]:
    """For each vector, of any real type: the nearest centre in float64 arithmetic, and the squared distance to it."""
    labels, distances = np.zeros(len(vectors), np.int32), np.full(len(vectors), np.inf)
    dims = centres.shape[1]
    tasks = spans(len(vectors), max(_VALUES_A_TASK // dims, 256))
    if dims <= tuning.TREE_DIMS and len(centres) >= tuning.TREE_CENTRES:
        from scipy.spatial import KDTree

        tree = KDTree(centres)

        def search(span: slice) -> None:
            lengths, labels[span] = tree.query(vectors[span])
            distances[span] = lengths**2
    else:
        bounds = _Bounds(centres, vectors)

        def search(span: slice) -> None:
            bounds.search(np.array(vectors[span], np.float64, order="C"), labels[span], distances[span])

    parallel(search, tasks)
    return labels, distances


class _Sketch(NamedTuple):
    """Shortens vectors to their first principal coordinates and the length of the rest. No distance grows by that."""

    origin: np.ndarray
    scale: float
    axes: np.ndarray | None = None  # None keeps every coordinate

    def of(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """float32 rows with a last column of ones, and their squared lengths less the margin for rounding."""
        centred = np.subtract(vectors, self.origin)
        centred *= self.scale
        centred.clip(-_FARTHEST, _FARTHEST, out=centred)
        norms = np.einsum("ij,ij->i", centred, centred)
        if self.axes is not None:
            head = centred @ self.axes
            centred = np.column_stack([head, np.sqrt(np.maximum(norms - np.einsum("ij,ij->i", head, head), 0))])
        rows = np.ones((len(vectors), centred.shape[1] + 1), np.float32)
        rows[:, :-1] = centred
        return rows, norms * (1 - 2 * (rows.shape[1] + 8) * float(np.finfo(np.float32).eps)) - _UNDERFLOW


class _Bounds:
    """Lower bounds on all distances by one float32 product of sketches. `vectors` only decide how long those are."""

    def __init__(self, centres: np.ndarray, vectors: np.ndarray) -> None:
        self._centres = np.array(centres, np.result_type(centres, np.float32), order="C")
        few = centres[:: len(centres) // 32 + 1].astype(np.float64)
        origin = np.median(few, axis=0)
        self._use(_Sketch(origin, 1 / (float(np.median(np.abs(few - origin).max(axis=1))) or 1)))
        dims = centres.shape[1]
        if len(centres) > dims and len(vectors) > 16 * max(dims, _TRIAL_ROWS):  # then finding the axes pays
            self._use(self._cheapest_sketch(np.array(vectors[:: len(vectors) // _TRIAL_ROWS], np.float64, order="C")))

    def search(self, vectors: np.ndarray, labels: np.ndarray, distances: np.ndarray) -> None:
        """Lower `distances` to those of the nearest centres, and set `labels` to match."""
        rows, norms = self._sketch.of(vectors)
        step = _SCORES_A_TILE // len(self._tiles[0])
        room, peaks = np.empty(_SCORES_A_TILE, np.float32), np.empty(_CENTRES_A_TILE // _DEPTH, np.float32)
        for span in spans(len(vectors), step):
            block = vectors[span], norms[span], labels[span], distances[span]
            for number, tile in enumerate(self._tiles):
                scores = np.matmul(rows[span], tile.T, out=room[: len(block[0]) * len(tile)].reshape(-1, len(tile)))
                _confirm(*block, scores, self._centres, number * _CENTRES_A_TILE, self._sketch.scale, peaks)

    def _use(self, sketch: _Sketch) -> None:
        rows, norms = sketch.of(self._centres)
        rows[:, -1] = -norms / 2
        padding = np.zeros((-len(rows) % _DEPTH, rows.shape[1]), np.float32)
        padding[:, -1] = np.finfo(np.float32).min / 2
        rows = np.concatenate([rows, padding])
        self._sketch, self._tiles = sketch, [rows[span] for span in spans(len(rows), _CENTRES_A_TILE)]

    def _cheapest_sketch(self, trial: np.ndarray) -> _Sketch:
        whole, dims = self._sketch, trial.shape[1]
        least = np.full(len(trial), np.inf)
        self.search(trial, np.zeros(len(trial), np.int32), least)
        sample = self._centres[:: len(self._centres) // _AXES_SAMPLE + 1]
        directions = whole.of(sample)[0][:, :-1].astype(np.float64)
        directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1)  # so that no outlier decides
        axes = np.linalg.eigh(directions.T @ directions)[1][:, ::-1]

        def cost(sketch: _Sketch) -> float:
            (rows, norms), (others, other_norms) = sketch.of(trial), sketch.of(sample)
            bounds = norms[:, None] + other_norms - 2 * rows[:, :-1] @ others[:, :-1].T
            left = np.mean(np.sqrt(bounds.clip(min=0)) <= np.sqrt(least[:, None]) * sketch.scale)
            projecting = 0 if sketch.axes is None else 2 * sketch.axes.size / len(self._centres)
            return rows.shape[1] + projecting + float(left) * dims * tuning.COST_OF_A_CHECK

        shorter = (whole._replace(axes=axes[:, : round(share * dims)].copy()) for share in tuning.PREFIX_SHARES)
        return min([whole, *shorter], key=cost)


@kernel
def _confirm(
    vectors: np.ndarray,
    norms: np.ndarray,
    labels: np.ndarray,
    distances: np.ndarray,
    scores: np.ndarray,
    centres: np.ndarray,
    first: int,
    scale: float,
    peaks: np.ndarray,
) -> None:
    """`norms - 2 * scores` bounds the scaled distances to the centres from `first` on. Ties go to the first centre."""
    width = scores.shape[1] // _DEPTH
    for row in range(len(vectors)):
        for column in range(width):
            peaks[column] = scores[row, column]
        for level in range(1, _DEPTH):
            stretch = scores[row, level * width :]
            for column in range(width):
                peaks[column] = larger(peaks[column], stretch[column])
        top = peaks[0]
        for column in range(width):
            top = larger(top, peaks[column])
        needed = (norms[row] - distances[row] * scale * scale) / 2
        if top < needed:
            continue
        # The best bound goes first, as its distance rules out most of the others.
        for low, high in ((np.float64(top), np.inf), (-np.inf, np.float64(top))):
            least = max(low, needed)
            for column in range(width):
                if peaks[column] >= least:
                    for place in range(column, min(scores.shape[1], len(centres) - first), width):
                        if least <= scores[row, place] < high:
                            distance = _squared_distance(vectors, row, centres, first + place)
                            if (distance, first + place) < (distances[row], labels[row]):
                                distances[row], labels[row] = distance, first + place
                                needed = (norms[row] - distance * scale * scale) / 2
                                least = max(low, needed)


@kernel
def _complete_distances(
    vectors: np.ndarray,
    others: np.ndarray,
    norms: np.ndarray,
    other_norms: np.ndarray,
    tolerance: float,
    products: np.ndarray,
) -> None:
    for row in range(len(vectors)):
        doubtful = 0
        for other in range(len(others)):
            both = norms[row] + other_norms[other]
            products[row, other] = both - products[row, other] - products[row, other]
            doubtful += products[row, other] < tolerance * both
        for other in range(len(others) if doubtful else 0):
            if products[row, other] < tolerance * (norms[row] + other_norms[other]):
                products[row, other] = _squared_distance(vectors, row, others, other)


@subkernel
def _squared_distance(vectors: np.ndarray, row: int, others: np.ndarray, other: int) -> float:
    total = vectors.dtype.type(0)
    for axis in range(vectors.shape[1]):
        step = vectors[row, axis] - others[other, axis]
        total = add_in_any_order(total, step * step)
    return total
