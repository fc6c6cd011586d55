"""The matches between two images that one epipolar geometry explains, which is what a reconstruction needs.

An edge's homography holds for one surface. These matches lie on all of them (Hartley and Zisserman 2004, chapter 11).
"""

from typing import NamedTuple

import cv2
import numpy as np

from lhmst_platform.vision.correspondences import correspond
from lhmst_platform.vision.features import KINDS, Features
from lhmst_platform.vision.vocabulary import Vocabulary

# Looser values give more matches, and more false ones.
_STRICT_RATIO, _GUIDED_RATIO = 0.82, 0.95  # Lowe's ratio, for finding the geometry and once it is known
_TOLERANCE = 0.003  # the distance from an epipolar line, as a share of the image's longer side
_NEIGHBOURS, _LEAST_SHARED_NEIGHBOURS = 8, 3  # a true match has the same matches around it in both images
_LEAST_INLIERS = 15  # COLMAP's mapper reads no pair with fewer
_LEAST_TENTATIVE = 10
_ITERATIONS = 500


class Keypoints(NamedTuple):
    """A position that is described twice, upright and oriented, is one keypoint."""

    positions: np.ndarray  # float32 [n, 2], in upright full-size pixels
    of_feature: np.ndarray
    descriptors: np.ndarray
    kind_starts: np.ndarray
    tolerance: float  # in pixels


class TwoViews(NamedTuple):
    matches: np.ndarray  # [m, 2]: keypoints of a and of b, none of them twice
    fundamental: np.ndarray  # [3, 3], with b F a = 0


def keypoints_of(features: Features, size: tuple[int, int], vocabulary: Vocabulary) -> Keypoints:
    positions, of_feature = np.unique(np.column_stack([features.x, features.y]), axis=0, return_inverse=True)
    starts = np.searchsorted(vocabulary.kinds(features.word), np.arange(KINDS + 1))
    return Keypoints(positions, of_feature.ravel(), features.descriptor, starts, _TOLERANCE * max(size))


def match_views(a: Keypoints, b: Keypoints) -> TwoViews | None:
    if min(len(a.positions), len(b.positions)) < _LEAST_INLIERS:
        return None
    found = correspond(a.descriptors, a.kind_starts, b.descriptors, b.kind_starts)
    ratios = np.sqrt((found.distance + 1) / (found.second_distance + 1))
    features = np.flatnonzero(found.mutual & (ratios < _GUIDED_RATIO))
    features = features[np.argsort(ratios[features], kind="stable")]
    for keypoints in (a.of_feature[found.nearest], b.of_feature):
        features = features[np.sort(np.unique(keypoints[features], return_index=True)[1])]
    matches = np.column_stack([a.of_feature[found.nearest[features]], b.of_feature[features]])
    if len(matches) < _LEAST_INLIERS:
        return None

    # In units of the tolerance, which lets images of any two sizes share one threshold.
    in_a, in_b = a.positions[matches[:, 0]] / a.tolerance, b.positions[matches[:, 1]] / b.tolerance
    tentative = _keep_their_neighbours(in_a, in_b)
    if tentative.sum() < _LEAST_TENTATIVE:
        return None
    tentative |= ratios[features] < _STRICT_RATIO
    fundamental = cv2.findFundamentalMat(in_a[tentative], in_b[tentative], cv2.USAC_DEFAULT, 1, 0.999, _ITERATIONS)[0]
    if fundamental is None:
        return None
    inliers = np.flatnonzero(_sampson_distances(fundamental, in_a, in_b) < 1)
    if len(inliers) >= _LEAST_INLIERS:
        inliers = inliers[_keep_their_neighbours(in_a[inliers], in_b[inliers])]
    if len(inliers) < _LEAST_INLIERS:
        return None
    unit_a, unit_b = (np.array([view.tolerance, view.tolerance, 1]) for view in (a, b))
    return TwoViews(matches[inliers], fundamental / np.outer(unit_b, unit_a))


def _keep_their_neighbours(in_a: np.ndarray, in_b: np.ndarray) -> np.ndarray:
    """Locality preserving matching (Ma et al. 2019)."""
    from scipy.spatial import KDTree

    near_a, near_b = (KDTree(points).query(points, _NEIGHBOURS + 1)[1][:, 1:] for points in (in_a, in_b))
    return (near_a[:, :, None] == near_b[:, None, :]).sum(axis=(1, 2)) >= _LEAST_SHARED_NEIGHBOURS


def _sampson_distances(fundamental: np.ndarray, in_a: np.ndarray, in_b: np.ndarray) -> np.ndarray:
    a, b = (np.column_stack([points, np.ones(len(points))]) for points in (in_a, in_b))
    lines_b, lines_a = a @ fundamental.T, b @ fundamental
    return np.abs((b * lines_b).sum(axis=1)) / np.linalg.norm(np.hstack([lines_a[:, :2], lines_b[:, :2]]), axis=1)
