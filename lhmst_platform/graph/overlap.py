"""The overlap distance of an edge: 1 minus the smaller share of either image that the matched region covers."""

import numpy as np

_CHUNK = 2048  # edges at a time, so that the temporaries stay in the processor's cache
_LEAST_SHARE = 1e-9  # anything smaller is rounding noise around an empty region


def edge_distances(
    homographies: np.ndarray, boxes_a: np.ndarray, boxes_b: np.ndarray, sizes_a: np.ndarray, sizes_b: np.ndarray
) -> np.ndarray:
    """float64 [m], with NaN where the homography mirrors, folds either box, or leaves the boxes nothing in common.

    Homographies are [m, 9] from a to b, boxes [m, 4] (left, top, right, bottom) and sizes [m, 2] (width, height). The
    matched region is b's box intersected with the picture of a's. A row's result does not depend on the other rows.
    """
    columns = [np.asarray(values, np.float64) for values in (homographies, boxes_a, boxes_b, sizes_a, sizes_b)]
    distances = np.empty(len(homographies))
    with np.errstate(all="ignore"):
        for start in range(0, len(distances), _CHUNK):
            rows = slice(start, start + _CHUNK)
            distances[rows] = _distances(*(np.ascontiguousarray(values[rows].T) for values in columns))
    return distances


def _distances(
    forward: np.ndarray, box_a: np.ndarray, box_b: np.ndarray, size_a: np.ndarray, size_b: np.ndarray
) -> np.ndarray:
    """Edges run along the last axis of every array."""
    matrix = forward.reshape(3, 3, -1)
    backward = np.cross(matrix[[1, 2, 0]], matrix[[2, 0, 1]], axis=1).transpose(1, 0, 2)
    determinant = sum(matrix[0] * backward[:, 0])
    x, y, depth_a = _project(matrix, *_corners(box_a))
    depth_b = _project(backward, *_corners(box_b))[2]
    # `backward` is the inverse times the determinant, so its depths have the right sign at any scale of the matrix.
    keeps_orientation = (depth_a * determinant > 0).all(axis=0) & (depth_b > 0).all(axis=0)

    x, y = _pressed_into(box_b, x, y)
    share = np.minimum(_area(x, y) / size_b.prod(axis=0), _area(*_project(backward, x, y)[:2]) / size_a.prod(axis=0))
    has_area = (box_a[2:] > box_a[:2]).all(axis=0) & (box_b[2:] > box_b[:2]).all(axis=0) & (share > _LEAST_SHARE)
    return np.where(keeps_orientation & has_area, np.maximum(1 - share, 0), np.nan)


def _corners(box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return box[[0, 2, 2, 0]], box[[1, 1, 3, 3]]


def _project(matrix: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    across, down, depth = (row[0] * x + row[1] * y + row[2] for row in matrix)
    return across / depth, down / depth, depth


def _pressed_into(box: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An outline that encloses what a polygon and a box have in common, with 5 points for each of the polygon's sides.

    Each side is split where it crosses the box's lines, and the pieces outside are pressed flat against the box, where
    they enclose nothing. Unlike clipping, this gives every edge as many points, so it needs no loop.
    """
    step_x, step_y = np.roll(x, -1, axis=0) - x, np.roll(y, -1, axis=0) - y
    splits = [np.zeros_like(x), *((box[side] - x) / step_x for side in (0, 2))]
    splits += [(box[side] - y) / step_y for side in (1, 3)]
    along = np.sort(np.fmin(np.fmax(np.stack(splits, axis=1), 0), 1), axis=1)
    outline_x = np.clip(x[:, None] + along * step_x[:, None], box[0], box[2])
    outline_y = np.clip(y[:, None] + along * step_y[:, None], box[1], box[3])
    return outline_x.reshape(-1, x.shape[1]), outline_y.reshape(-1, x.shape[1])


def _area(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    # Python's sum adds the rows in order. numpy's picks its order by the array's shape, which changes the last bit.
    return sum(x * np.roll(y, -1, axis=0) - y * np.roll(x, -1, axis=0), np.zeros(x.shape[1])) / 2
