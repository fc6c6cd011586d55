"""Spatial verification (Philbin et al., CVPR 2007): from two images' features to a homography and its inliers."""

from typing import NamedTuple

import numpy as np

from lhmst_platform.numerics.kernels import kernel
from lhmst_platform.vision.correspondences import Correspondences, correspond
from lhmst_platform.vision.evidence import distinct_inliers
from lhmst_platform.vision.features import KINDS, SHAPES, Features
from lhmst_platform.vision.homography import A_X, A_Y, B_X, B_Y, IMAGINARY, MARGIN, REAL, fit_homography
from lhmst_platform.vision.poses import UPRIGHT, Pose, bin_order, likeliest_pose
from lhmst_platform.vision.vocabulary import Vocabulary

_FEWEST_MATCHES = 4  # as a homography needs
# The squared distance of a tentative match. Unrelated descriptors lie about 1,150 apart: more admits more of those.
_FARTHEST = 620
_GRADES = 256  # of Lowe's ratio, by which matches are sorted

_CELLS_A_UNIT = 50  # an inlier clears the 3 × 3 cells around it: larger ones clear more of an overlay, and of the scene
_CELLS = 128


class NormalisedFeatures(NamedTuple):
    """An image's features, with keypoints that do not depend on its size."""

    size: tuple[int, int]
    # float32 [4, n]: x and y from the centre, and size and angle as a complex number, in roots of the image's area.
    keypoints: np.ndarray
    descriptors: np.ndarray
    kind_starts: np.ndarray
    is_mirrored: np.ndarray

    def posed(self, pose: Pose, vocabulary: Vocabulary) -> "NormalisedFeatures":
        """Those of the picture in that pose, but for `size`."""
        matrix, upright = pose.matrix().astype(np.float32), self.kind_starts[SHAPES]
        keypoints, descriptors, is_mirrored = self.keypoints.copy(), self.descriptors.copy(), self.is_mirrored.copy()
        keypoints[:2], keypoints[2:, upright:] = matrix @ keypoints[:2], matrix @ keypoints[2:, upright:]
        descriptors[:upright] = vocabulary.permuted(descriptors[:upright], bin_order(pose))
        is_mirrored[upright:] ^= pose.mirrored
        return NormalisedFeatures(self.size, keypoints, descriptors, self.kind_starts, is_mirrored)


class TwoViewGeometry(NamedTuple):
    model: np.ndarray  # the homography from a to b, between normalised coordinates
    inliers: np.ndarray  # columns of matches, no two at one position in either image

    def unposed(self, pose: Pose) -> "TwoViewGeometry":
        """From a geometry that was fitted to b in that pose."""
        model, inliers, back = self.model.copy(), self.inliers.copy(), pose.matrix().T
        model[:2], inliers[B_X : B_Y + 1] = back @ model[:2], back @ inliers[B_X : B_Y + 1]
        return TwoViewGeometry(model, inliers)

    def in_pixels(self, a: NormalisedFeatures, b: NormalisedFeatures) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The homography, and the inliers' points [n, 2] in a and in b."""
        from_a, from_b = _to_pixels(*a.size), _to_pixels(*b.size)
        homography = from_b @ self.model @ _from_pixels(*a.size)
        points_a = self.inliers[A_X : A_Y + 1].T * from_a[0, 0] + from_a[:2, 2]
        points_b = self.inliers[B_X : B_Y + 1].T * from_b[0, 0] + from_b[:2, 2]
        return homography / abs(homography[2, 2]), points_a, points_b


class TentativeMatches(NamedTuple):
    columns: np.ndarray  # float32, the mutual ones first, and each sort by Lowe's ratio
    mutual: int
    total: int

    def fit(self) -> TwoViewGeometry:
        if self.mutual < _FEWEST_MATCHES:
            return TwoViewGeometry(np.eye(3), np.empty((MARGIN + 1, 0), np.float32))
        model, errors = fit_homography(*self)
        return TwoViewGeometry(model, distinct_inliers(self.columns, errors))

    def beside(self, geometry: TwoViewGeometry) -> "TentativeMatches":
        """Those that lie away from the geometry's inliers in both images."""
        kept = np.empty(self.total, bool)
        _mark_beside(self.columns, geometry.inliers, np.zeros((2, _CELLS, _CELLS), bool), kept)
        columns = self.columns.take(np.flatnonzero(kept), axis=1)
        return TentativeMatches(columns, int(np.count_nonzero(kept[: self.mutual])), columns.shape[1])


def normalise(features: Features, width: int, height: int, vocabulary: Vocabulary) -> NormalisedFeatures:
    size, angle = features.size.astype(np.float32), features.angle.astype(np.float32)
    keypoints = np.array([features.x - width / 2, features.y - height / 2, size * np.cos(angle), size * np.sin(angle)])
    starts = np.searchsorted(vocabulary.kinds(features.word), np.arange(KINDS + 1))
    return NormalisedFeatures(
        (width, height), keypoints / (width * height) ** 0.5, features.descriptor, starts, angle < 0
    )


def match_features(a: NormalisedFeatures, b: NormalisedFeatures) -> tuple[TentativeMatches, Pose, int]:
    """The matches of the two as they stand. Also the likeliest other pose of b, and how many matches vote for it."""
    columns, ends = np.empty((MARGIN + 1, len(b.descriptors)), np.float32), np.zeros(2 * _GRADES + 1, np.intp)
    if min(len(a.descriptors), len(b.descriptors)) < _FEWEST_MATCHES:
        return TentativeMatches(columns, 0, 0), UPRIGHT, 0
    found = correspond(a.descriptors, a.kind_starts, b.descriptors, b.kind_starts)
    _list_matches(*found, a.keypoints, b.keypoints, a.is_mirrored, b.is_mirrored, ends, columns)
    return TentativeMatches(columns, int(ends[_GRADES - 1]), int(ends[-1])), *_other_pose(a, b, found)


def _other_pose(a: NormalisedFeatures, b: NormalisedFeatures, found: Correspondences) -> tuple[Pose, int]:
    first = b.kind_starts[SHAPES]
    nearest, distance, _, is_mutual = (values[first:] for values in found)
    voters = np.flatnonzero(is_mutual & (distance < _FARTHEST))
    return likeliest_pose(nearest[voters], first + voters, a.keypoints, b.keypoints, a.is_mirrored, b.is_mirrored)


def _to_pixels(width: int, height: int) -> np.ndarray:
    unit = (width * height) ** 0.5
    return np.array([[unit, 0, width / 2], [0, unit, height / 2], [0, 0, 1]])


def _from_pixels(width: int, height: int) -> np.ndarray:
    return (
        np.array([[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, (width * height) ** 0.5]]) / (width * height) ** 0.5
    )


@kernel
def _mark_beside(matches: np.ndarray, inliers: np.ndarray, is_cleared: np.ndarray, kept: np.ndarray) -> None:
    for reading in range(2):
        points = matches if reading else inliers
        for point in range(len(kept) if reading else inliers.shape[1]):
            is_free = True
            for image in range(2):
                x = min(max(int(points[2 * image, point] * _CELLS_A_UNIT + _CELLS // 2), 1), _CELLS - 2)
                y = min(max(int(points[2 * image + 1, point] * _CELLS_A_UNIT + _CELLS // 2), 1), _CELLS - 2)
                is_free &= not is_cleared[image, y, x]
                for around in range(0 if reading else 9):
                    is_cleared[image, y - 1 + around // 3, x - 1 + around % 3] = True
            if reading:
                kept[point] = is_free


@kernel
def _list_matches(
    nearest: np.ndarray,
    distance: np.ndarray,
    second_distance: np.ndarray,
    is_mutual: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    mirrored_a: np.ndarray,
    mirrored_b: np.ndarray,
    ends: np.ndarray,
    matches: np.ndarray,
) -> None:
    """A counting sort: the mutual matches first, and by Lowe's ratio. `ends` gets where each grade ends."""
    for placing in range(2):
        for in_b in range(len(nearest)):
            if distance[in_b] < _FARTHEST and mirrored_a[nearest[in_b]] == mirrored_b[in_b]:
                ratio = (distance[in_b] + 1) / (second_distance[in_b] + 1)
                grade = int(ratio * (_GRADES - 1)) + _GRADES * (not is_mutual[in_b])
                if placing:
                    match, in_a = ends[grade], nearest[in_b]
                    matches[A_X, match], matches[A_Y, match] = a[0, in_a], a[1, in_a]
                    matches[B_X, match], matches[B_Y, match] = b[0, in_b], b[1, in_b]
                    norm = a[2, in_a] * a[2, in_a] + a[3, in_a] * a[3, in_a]
                    matches[REAL, match] = (b[2, in_b] * a[2, in_a] + b[3, in_b] * a[3, in_a]) / norm
                    matches[IMAGINARY, match] = (b[3, in_b] * a[2, in_a] - b[2, in_b] * a[3, in_a]) / norm
                    matches[MARGIN, match] = 1 - ratio
                ends[grade + 1 - placing] += 1
        if not placing:
            for grade in range(1, len(ends)):
                ends[grade] += ends[grade - 1]
