"""Aligning two images: from their features to a homography and the matches that agree with it."""

from typing import NamedTuple

import numpy as np

from lhmst_platform.features.parts import Features
from lhmst_platform.features.sift import KINDS
from lhmst_platform.features.vocabulary import Vocabulary
from lhmst_platform.matching.correspondences import correspond
from lhmst_platform.matching.geometry import fit_homography
from lhmst_platform.settings.matching import WEAKEST_INLIERS

_FEWEST_MATCHES = 4
_FARTHEST = 620  # squared; unrelated descriptors lie about 1,150 apart
_WITNESSES = 128  # the best inliers, which alone are weighed as evidence
_CROWD_RADIUS = 0.03
_FULL_SHARE = 0.05  # of the features around the inliers that must be inliers, for the evidence to count in full
_SPARSE_EVIDENCE = 2.0  # what sparse inliers are still worth: a hint, but no edge
_PLACES = 100  # a side of the grid within whose cells keypoints count as one position


class Layout(NamedTuple):
    """An image's features, in the form that `align` needs."""

    size: tuple[int, int]
    positions: np.ndarray  # float32 [2, n], from the centre, in units of the square root of the area
    frames: np.ndarray  # complex64 [n]: size and angle
    places: np.ndarray  # int32 [n]
    descriptors: np.ndarray
    kind_starts: np.ndarray

    def to_pixels(self) -> np.ndarray:
        """The matrix [3, 3] that takes positions to full-size pixels."""
        width, height = self.size
        unit = (width * height) ** 0.5
        return np.array([[unit, 0, width / 2], [0, unit, height / 2], [0, 0, 1]])


class Alignment(NamedTuple):
    homography: np.ndarray  # from a to b, in full-size pixels like the points
    points_a: np.ndarray  # [inliers, 2], no two at one position in either image
    points_b: np.ndarray
    evidence: float


_NO_ALIGNMENT = Alignment(np.eye(3), np.empty((0, 2)), np.empty((0, 2)), 0.0)


def lay_out(features: Features, width: int, height: int, vocabulary: Vocabulary) -> Layout:
    unit = (width * height) ** 0.5
    positions = np.stack([features.x - width / 2, features.y - height / 2]) / unit
    size, angle = features.size.astype(np.float32) / unit, features.angle.astype(np.float32)
    frames = np.stack([size * np.cos(angle), size * np.sin(angle)], axis=1).view(np.complex64)[:, 0]
    cells = np.floor(positions * _PLACES).astype(np.int32)
    starts = np.searchsorted(vocabulary.kinds(features.word), np.arange(KINDS + 1))
    return Layout((width, height), positions, frames, cells[0] * 65_536 + cells[1], features.descriptor, starts)


def align(a: Layout, b: Layout) -> Alignment:
    if min(len(a.frames), len(b.frames)) < _FEWEST_MATCHES:
        return _NO_ALIGNMENT
    found = correspond(a.descriptors, a.kind_starts, b.descriptors, b.kind_starts)
    in_b = np.flatnonzero(found.distance < _FARTHEST)
    distinctness = 1 - (found.distance[in_b] + np.float32(1)) / (found.second_distance[in_b] + np.float32(1))
    mutual = found.mutual[in_b]
    trusted = np.count_nonzero(mutual)
    if trusted < _FEWEST_MATCHES:
        return _NO_ALIGNMENT
    order = np.argsort(-distinctness - mutual, kind="stable")
    in_b, distinctness = in_b[order], distinctness[order]
    in_a = found.nearest[in_b]
    similarity = b.frames[in_b] / a.frames[in_a]
    rows = [*a.positions[:, in_a], *b.positions[:, in_b], similarity.real, similarity.imag, 1 + 4 * distinctness]
    model, agrees = fit_homography(np.array(rows, np.float32), int(trusted))

    inliers = np.flatnonzero(agrees)
    for places in (a.places[in_a], b.places[in_b]):
        inliers = inliers[np.sort(np.unique(places[inliers], return_index=True)[1])]
    inliers_a, inliers_b = a.positions[:, in_a[inliers]], b.positions[:, in_b[inliers]]
    from_a, from_b = a.to_pixels(), b.to_pixels()
    homography = from_b @ model @ np.linalg.inv(from_a)
    return Alignment(
        homography / abs(homography[2, 2]),
        inliers_a.T * from_a[0, 0] + from_a[:2, 2],
        inliers_b.T * from_b[0, 0] + from_b[:2, 2],
        _evidence(distinctness[inliers], (inliers_a, a.positions), (inliers_b, b.positions)),
    )


def _evidence(distinctness: np.ndarray, *images: tuple[np.ndarray, np.ndarray]) -> float:
    """The sum of how much nearer than the runner-up each inlier's descriptor is, which is near 0 on repeated texture.

    Crowded inliers count for less, since one shared letter gives a dozen. So do a few inliers among many features that
    found no match, as between two facades in one style. Each image is the positions of its inliers and of its features.
    """
    if len(distinctness) < WEAKEST_INLIERS:
        return 0.0
    sums, surrounding = [], []
    for inliers, features in images:
        x, y = inliers[:, :_WITNESSES] / _CROWD_RADIUS
        crowds = np.exp(-np.minimum((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2, 20)).sum(axis=1)
        sums.append((distinctness[:_WITNESSES] * crowds**-0.6).sum())
        surrounding.append(_within_two_deviations(inliers, features))
    discount = min(1, len(distinctness) / (min(surrounding) + 10) / _FULL_SHARE)
    return float(max(discount * min(sums), min(*sums, _SPARSE_EVIDENCE)))


def _within_two_deviations(points: np.ndarray, others: np.ndarray) -> int:
    centre = points.mean(axis=1, keepdims=True)
    (x, y), (u, v) = points - centre, others - centre
    xx, xy, yy = (x * x).mean(), (x * y).mean(), (y * y).mean()
    return int(np.count_nonzero(yy * u * u - 2 * xy * u * v + xx * v * v < 4 * (xx * yy - xy * xy)))
