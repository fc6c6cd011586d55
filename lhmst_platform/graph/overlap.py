"""The overlap distance of an edge: 1 minus the smaller share of either image that the matched region covers."""

import numpy as np

from lhmst_platform.graph.walks import Geometry, edge_overlaps, empty_regions

_LEAST_SHARE = 1e-9  # anything smaller is rounding noise around an empty region


def edge_distances(
    homographies: np.ndarray, boxes_a: np.ndarray, boxes_b: np.ndarray, sizes_a: np.ndarray, sizes_b: np.ndarray
) -> np.ndarray:
    """float64 [m], with NaN where the homography mirrors, folds either box, or leaves the boxes nothing in common.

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
        is_sound = _keeps_orientation(homographies, boxes_a, boxes_b) & (overlaps > _LEAST_SHARE)
    return np.where(is_sound, np.maximum(1 - overlaps, 0), np.nan)


def _keeps_orientation(homographies: np.ndarray, boxes_a: np.ndarray, boxes_b: np.ndarray) -> np.ndarray:
    """Whether both boxes lie wholly before the horizon, and are not mirrored."""
    matrices = homographies.reshape(-1, 3, 3)
    # The last row of the inverse times the determinant, so its depths have the right sign at any scale of the matrix.
    backward = np.cross(matrices[:, :, 0], matrices[:, :, 1])
    determinants = (backward * matrices[:, :, 2]).sum(axis=1, keepdims=True)
    return ((_depths(matrices[:, 2], boxes_a) * determinants > 0) & (_depths(backward, boxes_b) > 0)).all(axis=1)


def _depths(last_rows: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """[m, 4], at each box's corners."""
    return last_rows[:, :1] * boxes[:, [0, 2, 2, 0]] + last_rows[:, 1:2] * boxes[:, [1, 1, 3, 3]] + last_rows[:, 2:]
