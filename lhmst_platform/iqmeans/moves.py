"""A pass of Hartigan's method: a point changes cluster when that lowers the scatter, once both means have shifted.

Lloyd's rule ignores the shift, and so stops sooner: a point is held by a mean that it has itself pulled closer.
Threads propose moves from rounded distances, and one thread makes those that exact distances confirm. So no pass
raises the scatter or empties a cluster.
"""

import numpy as np

from lhmst_platform.iqmeans.masses import Masses, group_rows
from lhmst_platform.iqmeans.search import search_groups
from lhmst_platform.iqmeans.threads import Parallel, joined, spans
from lhmst_platform.iqmeans.vectorised import add_in_any_order, prefetch_row
from lhmst_platform.numerics.kernels import kernel

_MOVES_AHEAD = 4
_LEAST_LEFT = 1e-3  # of a point's weight: the mean of a lighter rest of its cluster would be rounding error
_NEVER = 1e6  # the factor on distances to an empty cluster's centre, which means nothing


def move_points(
    points: Masses, labels: np.ndarray, clusters: Masses, shortlists: np.ndarray, parallel: Parallel
) -> float:
    """Change `labels` and `clusters` in place, and return the scatter saved."""
    sizes = np.bincount(labels, minlength=len(shortlists))
    joining = np.where(sizes > 0, sizes / (sizes + 1), _NEVER).astype(np.float32)
    staying = (sizes / np.maximum(sizes - 1, 1)).astype(np.float32)
    rows, targets = propose_moves(points.means, labels, clusters.means, shortlists, joining, staying, parallel)
    return _move(points.means, points.weights, rows, targets, labels, *clusters)


def propose_moves(
    vectors: np.ndarray,
    labels: np.ndarray,
    centres: np.ndarray,
    shortlists: np.ndarray,
    joining: np.ndarray,
    staying: np.ndarray,
    parallel: Parallel,
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that find a better centre in their own centre's list, and that centre.

    Distances are multiplied by a factor for each centre: `staying` for a row's own, and `joining` for the others.
    """
    rows, offsets = group_rows(labels, len(shortlists))

    def propose(span: slice) -> tuple[np.ndarray, np.ndarray]:
        part = rows[span]
        groups = slice(labels[part[0]], labels[part[-1]] + 1)
        bounds = offsets[groups.start : groups.stop + 1].clip(span.start, span.stop) - span.start
        factors = joining[shortlists[groups]]
        factors[:, 0] = staying[groups]
        targets, _ = search_groups(vectors, part, bounds, centres[groups], centres, shortlists[groups], factors)
        moving = targets != labels[part]
        return part[moving], targets[moving]

    movers, targets = joined(parallel(propose, spans(len(rows))))
    return movers, targets


@kernel
def _move(
    vectors: np.ndarray,
    vector_weights: np.ndarray,
    rows: np.ndarray,
    targets: np.ndarray,
    labels: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    scatters: np.ndarray,
) -> float:
    saved = 0.0
    for place in range(len(rows)):
        ahead = min(place + _MOVES_AHEAD, len(rows) - 1)
        prefetch_row(vectors, rows[ahead])
        prefetch_row(means, targets[ahead])
        row, target = rows[place], targets[place]
        source, weight = labels[row], vector_weights[row]
        left, grown = weights[source] - weight, weights[target] + weight
        if left <= _LEAST_LEFT * weight:
            continue
        to_source = to_target = means.dtype.type(0)
        for axis in range(vectors.shape[1]):
            to_source = add_in_any_order(to_source, (vectors[row, axis] - means[source, axis]) ** 2)
            to_target = add_in_any_order(to_target, (vectors[row, axis] - means[target, axis]) ** 2)
        gain, cost = to_source * weight * weights[source] / left, to_target * weight * weights[target] / grown
        if cost < gain:
            away, towards = means.dtype.type(weight / left), means.dtype.type(weight / grown)
            for axis in range(vectors.shape[1]):
                means[source, axis] -= away * (vectors[row, axis] - means[source, axis])
            for axis in range(vectors.shape[1]):
                means[target, axis] += towards * (vectors[row, axis] - means[target, axis])
            weights[source], weights[target] = left, grown
            scatters[source] -= gain
            scatters[target] += cost
            labels[row] = target
            saved += gain - cost
    return saved
