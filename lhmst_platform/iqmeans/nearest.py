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
_CENTRES_A_TILE = 640
_BOX_DIMS = 6
_DEPTH = 16  # scores that share one maximum
_VALUES_A_TASK = 1 << 19
_FARTHEST = 1e15  # in typical distances. Clipping there keeps squares inside float32, and makes no distance longer.
_UNDERFLOW = 1e-30
_MARGIN = 1e-6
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


class _Tile(NamedTuple):
    """Centres that lie near one another, and the box around the first coordinates of their sketches."""

    members: np.ndarray
    rows: np.ndarray  # their sketches, which end in minus half their squared length, and then padding
    low: np.ndarray
    high: np.ndarray


def _tiles(rows: np.ndarray, members: np.ndarray) -> list[_Tile]:
    """The leaves of a k-d tree."""
    head = rows[members, : min(_BOX_DIMS, rows.shape[1] - 1)].astype(np.float64)
    if len(members) > _CENTRES_A_TILE:
        ordered = members[head[:, head.var(axis=0).argmax()].argsort()]
        return [tile for half in np.array_split(ordered, 2) for tile in _tiles(rows, half)]
    padding = np.zeros((-len(members) % _DEPTH, rows.shape[1]), np.float32)
    padding[:, -1] = np.finfo(np.float32).min / 2
    return [_Tile(members, np.concatenate([rows[members], padding]), head.min(axis=0), head.max(axis=0))]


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
        gaps = np.empty((len(self._tiles), len(vectors)))
        for tile, gap in zip(self._tiles, gaps, strict=True):
            _box_distances(rows, norms, tile.low, tile.high, gap)
        room, peaks = np.empty(_SCORES_A_TILE, np.float32), np.empty(_CENTRES_A_TILE // _DEPTH, np.float32)
        scale, nearest = self._sketch.scale, gaps.argmin(axis=0)
        # Each vector's nearest box goes first, as what it finds there rules out many others.
        for at_first in (True, False):
            for number, tile in enumerate(self._tiles):
                chosen = np.flatnonzero(
                    ((nearest == number) == at_first) & (gaps[number] <= np.sqrt(distances) * scale)
                )
                for span in spans(len(chosen), _SCORES_A_TILE // len(tile.rows)):
                    block = chosen[span]
                    scores = room[: len(block) * len(tile.rows)].reshape(len(block), -1)
                    np.matmul(rows[block], tile.rows.T, out=scores)
                    _confirm(
                        vectors, block, norms, labels, distances, scores, self._centres, tile.members, scale, peaks
                    )

    def _use(self, sketch: _Sketch) -> None:
        rows, norms = sketch.of(self._centres)
        rows[:, -1] = -norms / 2
        self._sketch, self._tiles = sketch, _tiles(rows, np.arange(len(rows)))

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
def _box_distances(rows: np.ndarray, norms: np.ndarray, low: np.ndarray, high: np.ndarray, gaps: np.ndarray) -> None:
    """Less a margin for the sketches' rounding."""
    for row in range(len(rows)):
        total = 0.0
        for axis in range(len(low)):
            total += max(low[axis] - rows[row, axis], rows[row, axis] - high[axis], 0) ** 2
        gaps[row] = np.sqrt(total) * (1 - _MARGIN) - _MARGIN * np.sqrt(abs(norms[row])) - np.sqrt(_UNDERFLOW)


@kernel
def _confirm(
    vectors: np.ndarray,
    block: np.ndarray,
    norms: np.ndarray,
    labels: np.ndarray,
    distances: np.ndarray,
    scores: np.ndarray,
    centres: np.ndarray,
    members: np.ndarray,
    scale: float,
    peaks: np.ndarray,
) -> None:
    """`norms - 2 * scores` bounds the scaled distances from `block` to `members`. Ties go to the first centre."""
    width = scores.shape[1] // _DEPTH
    for line, row in enumerate(block):
        for column in range(width):
            peaks[column] = scores[line, column]
        for level in range(1, _DEPTH):
            stretch = scores[line, level * width :]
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
                    for place in range(column, len(members), width):
                        if least <= scores[line, place] < high:
                            distance = _squared_distance(vectors, row, centres, members[place])
                            if (distance, members[place]) < (distances[row], labels[row]):
                                distances[row], labels[row] = distance, members[place]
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
