"""Spatial verification (Philbin et al., CVPR 2007): from two images' features to a homography and its inliers."""

from typing import NamedTuple

import numpy as np

from lhmst_platform.numerics.arrays import among
from lhmst_platform.numerics.kernels import kernel
from lhmst_platform.vision.correspondences import correspond
from lhmst_platform.vision.evidence import distinct_inliers, weigh
from lhmst_platform.vision.features import KINDS, Features
from lhmst_platform.vision.homography import A_X, A_Y, B_X, B_Y, IMAGINARY, MARGIN, REAL, fit_homography
from lhmst_platform.vision.margins import is_interior
from lhmst_platform.vision.vocabulary import Vocabulary

_FEWEST_MATCHES = 4  # as a homography needs
# The squared distance of a tentative match. Unrelated descriptors lie about 1,150 apart: more admits more of those.
_FARTHEST = 620
_GRADES = 256  # of Lowe's ratio, by which matches are sorted

_CELL = 0.02  # of the root of the area: an inlier clears the 3 × 3 such cells around it
_CELL_STRIDES = np.array([1, 1 << 32])
_CELLS_AROUND = _CELL_STRIDES @ (np.indices((3, 3)).reshape(2, -1) - 1)


class NormalisedFeatures(NamedTuple):
    """An image's features, with keypoints that do not depend on its size."""

    size: tuple[int, int]
    # float32 [4, n]: x and y from the centre, and size and angle as a complex number, in roots of the image's area.
    keypoints: np.ndarray
    descriptors: np.ndarray
    kind_starts: np.ndarray


class TwoViewGeometry(NamedTuple):
    model: np.ndarray  # the homography from a to b, between normalised coordinates
    inliers: np.ndarray  # columns of matches, no two at one position in either image
    evidence: float

    def in_pixels(self, a: NormalisedFeatures, b: NormalisedFeatures) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The homography, and the inliers' points [n, 2] in a and in b."""
        from_a, from_b = _to_pixels(*a.size), _to_pixels(*b.size)
        homography = from_b @ self.model @ np.linalg.inv(from_a)
        points_a = self.inliers[A_X : A_Y + 1].T * from_a[0, 0] + from_a[:2, 2]
        points_b = self.inliers[B_X : B_Y + 1].T * from_b[0, 0] + from_b[:2, 2]
        return homography / abs(homography[2, 2]), points_a, points_b


_NO_GEOMETRY = TwoViewGeometry(np.eye(3), np.empty((MARGIN + 1, 0), np.float32), 0.0)


def normalise(features: Features, width: int, height: int, vocabulary: Vocabulary) -> NormalisedFeatures:
    size, angle = features.size.astype(np.float32), features.angle.astype(np.float32)
    keypoints = np.array([features.x - width / 2, features.y - height / 2, size * np.cos(angle), size * np.sin(angle)])
    starts = np.searchsorted(vocabulary.kinds(features.word), np.arange(KINDS + 1))
    return NormalisedFeatures((width, height), keypoints / (width * height) ** 0.5, features.descriptor, starts)


def verify_spatially(a: NormalisedFeatures, b: NormalisedFeatures, least_inliers: int) -> TwoViewGeometry:
    """Fewer than `least_inliers` are not weighed, and have no evidence."""
    if min(len(a.descriptors), len(b.descriptors)) < _FEWEST_MATCHES:
        return _NO_GEOMETRY
    found = correspond(a.descriptors, a.kind_starts, b.descriptors, b.kind_starts)
    matches, ends = np.empty((MARGIN + 1, len(b.descriptors)), np.float32), np.zeros(2 * _GRADES + 1, np.intp)
    _list_matches(*found, a.keypoints, b.keypoints, ends, matches)
    mutual, count = int(ends[_GRADES - 1]), int(ends[-1])
    if mutual < _FEWEST_MATCHES:
        return _NO_GEOMETRY
    model, errors = fit_homography(matches, mutual, count)
    inliers = distinct_inliers(matches, errors)
    evidence = weigh(inliers, a.keypoints, b.keypoints) if inliers.shape[1] >= least_inliers else 0.0
    return TwoViewGeometry(model, inliers, evidence)


def beside(
    geometry: TwoViewGeometry, a: NormalisedFeatures, b: NormalisedFeatures
) -> tuple[NormalisedFeatures, NormalisedFeatures]:
    """The two images without their features around the geometry's inliers, or in the margins, where the rest lies."""
    return _without(a, geometry.inliers[A_X : A_Y + 1]), _without(b, geometry.inliers[B_X : B_Y + 1])


def _without(image: NormalisedFeatures, points: np.ndarray) -> NormalisedFeatures:
    def cells(places: np.ndarray) -> np.ndarray:
        return _CELL_STRIDES @ np.floor(places / _CELL).astype(np.int64)

    cleared = cells(points)[:, None] + _CELLS_AROUND
    places, (width, height) = image.keypoints[:2], image.size
    is_inside = is_interior(places[0] * (height / width) ** 0.5, places[1] * (width / height) ** 0.5)
    kept = np.flatnonzero(is_inside & ~among(cells(places), cleared.ravel()))
    starts = np.searchsorted(kept, image.kind_starts)
    return NormalisedFeatures(image.size, image.keypoints.take(kept, axis=1), image.descriptors[kept], starts)


def _to_pixels(width: int, height: int) -> np.ndarray:
    unit = (width * height) ** 0.5
    return np.array([[unit, 0, width / 2], [0, unit, height / 2], [0, 0, 1]])


@kernel
def _list_matches(
    nearest: np.ndarray,
    distance: np.ndarray,
    second_distance: np.ndarray,
    is_mutual: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    ends: np.ndarray,
    matches: np.ndarray,
) -> None:
    """A counting sort: the mutual matches first, and by Lowe's ratio. `ends` gets where each grade ends."""
    for placing in range(2):
        for in_b in range(len(nearest)):
            if distance[in_b] < _FARTHEST:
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
