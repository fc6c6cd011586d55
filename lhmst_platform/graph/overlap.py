"""The overlap distance of an edge: 1 minus the smaller share of either image that the matched region covers."""

import numpy as np

from lhmst_platform.graph.walks import Geometry, edge_overlaps, empty_regions

_LEAST_SHARE = 1e-9  # anything smaller is rounding noise around an empty region


def edge_distances(
    homographies: np.ndarray, boxes_a: np.ndarray, boxes_b: np.ndarray, sizes_a: np.ndarray, sizes_b: np.ndarray
) -> np.ndarray:
    """float64 [m], with NaN where the homography folds either box, or leaves the boxes nothing in common.

    Homographies are [m, 9] from a to b, boxes [m, 4] (left, top, right, bottom) and sizes [m, 2] (width, height). The
    matched region is b's box intersected with the picture of a's. A row's result does not depend on the other rows.
    """
    homographies, boxes_a, boxes_b = (
        np.array(values, np.float64, order="C") for values in (homographies, boxes_a, boxes_b)
    )
    count = len(homographies)
    a, sizes = np.arange(count, dtype=np.int32), np.concatenate([sizes_a, sizes_b], dtype=np.float64)
    overlaps = np.empty(count)
    edge_overlaps(Geometry(sizes, a, a + count, homographies, boxes_a, boxes_b), empty_regions(2), overlaps)
    with np.errstate(all="ignore"):
        is_sound = _is_unfolded(homographies, boxes_a, boxes_b) & (overlaps > _LEAST_SHARE)
    return np.where(is_sound, np.maximum(1 - overlaps, 0), np.nan)


def _is_unfolded(homographies: np.ndarray, boxes_a: np.ndarray, boxes_b: np.ndarray) -> np.ndarray:
    """Whether the horizon crosses neither box. A mirror image is sound."""
    matrices = homographies.reshape(-1, 3, 3)
    backward = np.cross(matrices[:, :, 0], matrices[:, :, 1])  # the last row of the inverse, times the determinant
    determinants = (backward * matrices[:, :, 2]).sum(axis=1, keepdims=True)
    signs = np.sign(np.hstack([_depths(matrices[:, 2], boxes_a), _depths(backward, boxes_b) * determinants]))
    return abs(signs.sum(axis=1)) == signs.shape[1]


def _depths(last_rows: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """[m, 4], at each box's corners."""
    return last_rows[:, :1] * boxes[:, [0, 2, 2, 0]] + last_rows[:, 1:2] * boxes[:, [1, 1, 3, 3]] + last_rows[:, 2:]
