"""Whether two aligned pictures are copies of one exposure, and not two shots of one scene.

An editor moves pixels rigidly and leaves most of them alone. A second shot changes the perspective, however little,
and whatever moved in between. So the alignment is refined with Lucas and Kanade's tracker (1981), its shape is tested,
and the pictures are compared by the contrast and structure terms of SSIM (Wang et al. 2004).
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

# Lengths are in pixels of thumbnails of 320 px. Raising a MOST or lowering a LEAST finds more copies, and more bursts.
_LEAST_OVERLAP = 0.2  # of the picture that shows more: a smaller detail is a picture of its own
_MOST_ROUGH_SKEW = 0.08  # of an alignment from keypoints, as a share of its zoom
_MOST_ROUGH_PERSPECTIVE = 0.06  # the change of depth across the picture
_LEAST_TRACKS = 8  # with fewer, the alignment is taken as it comes
_MOST_DRIFT = 0.2  # the median distance of the tracks from one affine motion: parallax
_MOST_BEND = 0.05  # the part of that which perspective and a lens would explain
_MOST_SKEW = 0.3  # at the corners, of a tilted picture. Rounding a resized picture's sides makes some
_STRAIGHT = 0.25  # a turn that moves the corners by less than this is none
_MOST_OUTSIDE = 0.02  # of a picture that was cut out of the other
_NOISE = 2.0  # grey levels of detail that compression may add or remove
_LEAST_AGREEMENT = 0.8  # the median local similarity of the detail that has not changed
_UNLIKE = 0.35  # local similarity below which a place has changed
_MARGIN = 0.18  # of each side, where stamps and logos go
_CAPTION_SHAPE = 2.5  # a line of text is at least this many times as wide as high
_MOST_MOVED = 0.002  # of the overlap: changed, and neither in the margins nor shaped like a caption
_MOST_COVERED = 0.2  # of the detail between the top and bottom margins: changed in any way
_WHITE, _BRIGHT = 248, 190  # detail that is bright in one picture may have burnt out in the other
_LEAST_MARK = 1.0  # the power of the detail that one picture adds where they differ, spread over the overlap

_GRID = 14  # tracks lie about this many to a side
_RIM = 4  # along the border of the overlap, where padding and resampling leave edges of their own


class Comparison(NamedTuple):
    is_copy: bool
    marked: int = 0  # 1 if the first picture has a caption, stamp or corner that the second lacks; -1 the other way


_NO_COPY = Comparison(False)


def may_be_copies(homographies: np.ndarray, sizes_a: np.ndarray, sizes_b: np.ndarray) -> np.ndarray:
    """bool [m]: whether each homography [m, 9] is roughly one that cropping, scaling, turning and mirroring make."""
    with np.errstate(all="ignore"):
        matrices = homographies.reshape(-1, 3, 3)
        depth = (matrices[:, 2, :2] * sizes_a / 2).sum(axis=1) + matrices[:, 2, 2]
        perspective = np.abs(matrices[:, 2, :2] * sizes_a).sum(axis=1) / np.abs(depth)
        linear = _affine(matrices, sizes_a / 2)[:, :, :2]
        (xx, xy), (yx, yy) = linear.transpose(1, 2, 0)
        area = np.abs(xx * yy - xy * yx)
        skew = np.minimum(np.hypot(xx - yy, xy + yx), np.hypot(xx + yy, xy - yx))
        off_axis = np.minimum(np.hypot(xy, yx), np.hypot(xx, yy))  # a straight picture may be stretched
        share = area * sizes_a.prod(axis=1) / sizes_b.prod(axis=1)
        is_similar = np.minimum(skew, 4 * off_axis) <= _MOST_ROUGH_SKEW * np.sqrt(area)
        return is_similar & (perspective <= _MOST_ROUGH_PERSPECTIVE) & (np.minimum(share, 1 / share) >= _LEAST_OVERLAP)


def _affine(homographies: np.ndarray, points: np.ndarray) -> np.ndarray:
    """[m, 2, 3]: the tangent of each homography [m, 3, 3] at its point."""
    mapped = (homographies[:, :, :2] * points[:, None]).sum(axis=2) + homographies[:, :, 2]
    depth = mapped[:, 2, None, None]
    centre = mapped[:, :2, None] / depth
    linear = (homographies[:, :2, :2] - centre * homographies[:, 2:, :2]) / depth
    return np.concatenate([linear, centre - (linear * points[:, None]).sum(axis=2, keepdims=True)], axis=2)


def compare(a: np.ndarray, b: np.ndarray, homography: np.ndarray, size_a: np.ndarray, size_b: np.ndarray) -> Comparison:
    """`a` and `b` are grey thumbnails. The homography is in full-size pixels, and may be a little off."""
    motion = np.vstack([_affine(homography.reshape(1, 3, 3), size_a[None] / 2)[0], [0, 0, 1]])
    motion = np.linalg.inv(_to_full_size(b, size_b)) @ motion @ _to_full_size(a, size_a)
    zoom = abs(np.linalg.det(motion)) ** 0.5
    if is_swapped := zoom > 1:
        a, b, motion, zoom = b, a, np.linalg.inv(motion), 1 / zoom
    fine = cv2.GaussianBlur(a.astype(np.float32), (0, 0), max(0.1, 0.5 * (zoom**-2 - 1) ** 0.5))
    coarse = b.astype(np.float32)

    warped, inside = _warp(fine, motion, coarse)
    starts, ends = _tracks(coarse, warped, inside)
    if len(starts) >= _LEAST_TRACKS:
        correction, drift, bend = _fit(ends, starts)
        if drift > _MOST_DRIFT or bend > _MOST_BEND:
            return _NO_COPY
        motion = correction @ motion
        warped, inside = _warp(fine, motion, coarse)
    overlap = float(np.count_nonzero(inside) / max(b.size, zoom**2 * a.size))
    if overlap < _LEAST_OVERLAP or not _is_an_edit(motion, a.shape, b.shape):
        return _NO_COPY
    is_copy, marked = _compare_detail(coarse, warped, inside)
    return Comparison(is_copy, marked if is_swapped else -marked)


def _to_full_size(thumbnail: np.ndarray, size: np.ndarray) -> np.ndarray:
    across, down = size / thumbnail.shape[::-1]
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def _warp(picture: np.ndarray, motion: np.ndarray, onto: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The picture in the frame of `onto`, which also fills what it does not reach, and where it reaches."""
    size = onto.shape[::-1]
    warped = cv2.warpAffine(picture, motion[:2], size, onto.copy(), cv2.INTER_LINEAR, cv2.BORDER_TRANSPARENT)
    reached = cv2.warpAffine(np.ones(picture.shape, np.uint8), motion[:2], size, flags=cv2.INTER_NEAREST)
    return warped, cv2.erode(reached, np.ones((2 * _RIM + 1,) * 2, np.uint8), borderValue=(0,)).view(bool)


def _detail(picture: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(picture, (5, 5), 0.9) - cv2.blur(picture, (7, 7))


def _local_mean(values: np.ndarray) -> np.ndarray:
    return cv2.blur(values, (9, 9))


def _tracks(first: np.ndarray, second: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Corners [n, 2] of the first picture, and where they are in the second. Tones are evened out beforehand."""
    evened = []
    for detail in map(_detail, (first, second)):
        scaled = detail / np.sqrt(_local_mean(detail * detail) + (2 * _NOISE) ** 2)
        evened.append(cv2.convertScaleAbs(scaled, alpha=32, beta=128))
    spacing = max(1, np.count_nonzero(inside) ** 0.5 / _GRID)
    starts = cv2.goodFeaturesToTrack(evened[0], _GRID**2 // 2, 0.2, spacing, mask=inside.view(np.uint8), blockSize=7)
    if starts is None:
        return np.empty((0, 2)), np.empty((0, 2))
    ends, found, errors = cv2.calcOpticalFlowPyrLK(evened[0], evened[1], starts, None, winSize=(16, 16), maxLevel=1)
    kept = (found.ravel() > 0) & (errors.ravel() < 16)
    return starts[kept, 0].astype(np.float64), ends[kept, 0].astype(np.float64)


def _fit(points: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The affine map [3, 3] between them, by iteratively reweighted least squares, and the drift and bend left."""
    design = np.column_stack([points, np.ones(len(points))])
    shifts = targets - points
    errors = shifts - np.median(shifts, axis=0)
    for _ in range(5):
        lengths = np.hypot(*errors.T)
        weights = 1 / (1 + (lengths / (2 * np.median(lengths) + 0.02)) ** 2)[:, None]
        solution = np.linalg.lstsq(design * weights, shifts * weights)[0]
        errors = shifts - design @ solution
    x, y = ((points - points.mean(axis=0)) / 100).T
    curved = np.column_stack([design, x * x, x * y, y * y]) * weights
    explained = curved @ np.linalg.lstsq(curved, errors * weights)[0]
    unexplained = np.square(errors * weights - explained).sum()
    by_chance = 3 * unexplained / (len(points) - 6)  # any three more terms explain this much of noise
    bend = (max(0, np.square(explained).sum() - 2 * by_chance) / np.square(weights).sum()) ** 0.5
    return np.eye(3) + np.vstack([solution.T, np.zeros(3)]), float(np.median(np.hypot(*errors.T))), float(bend)


def _is_an_edit(motion: np.ndarray, shape_a: tuple[int, ...], shape_b: tuple[int, ...]) -> bool:
    """Straight pictures may be cropped and stretched at will. A tilted one keeps its centre, or lies in the other."""
    (xx, xy), (yx, yy) = motion[:2, :2]
    reach = min(math.hypot(*shape_a), math.hypot(*shape_b) / abs(np.linalg.det(motion)) ** 0.5) / 2
    if min(max(abs(xy), abs(yx)), max(abs(xx), abs(yy))) * reach <= _STRAIGHT:
        return True
    if min(np.hypot(xx - yy, xy + yx), np.hypot(xx + yy, xy - yx)) / 2 * reach > _MOST_SKEW:
        return False
    a, b = _outline(shape_a) @ motion[:2, :2].T + motion[:2, 2], _outline(shape_b)
    shared = cv2.intersectConvexConvex(a.astype(np.float32), b.astype(np.float32))[0]
    smaller = min(cv2.contourArea(outline.astype(np.float32)) for outline in (a, b))
    return bool(shared >= (1 - _MOST_OUTSIDE) * smaller or np.hypot(*(a.mean(axis=0) - b.mean(axis=0))) <= 1)


def _outline(shape: tuple[int, ...]) -> np.ndarray:
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * shape[::-1] - 0.5


def _compare_detail(first: np.ndarray, second: np.ndarray, inside: np.ndarray) -> Comparison:
    """A copy has the same detail, but for its tones, for captions, and for the margins."""
    one, other = _detail(first), _detail(second)
    power, other_power, product = (_local_mean(values) for values in (one * one, other * other, one * other))
    both = inside & (np.minimum(power, other_power) > _NOISE**2 / 4)
    if not both.any():
        return _NO_COPY
    gain = np.median(power[both][::7] / other_power[both][::7])
    energy = power + gain * other_power
    similarity = (2 * gain**0.5 * product + _NOISE**2) / (energy + _NOISE**2)
    tones = _local_mean(first), _local_mean(second)
    is_burnt = (np.maximum(*tones) > _WHITE) & (np.minimum(*tones) > _BRIGHT) & (product > 0)
    has_detail = inside & (energy > 2 * _NOISE**2) & ~is_burnt
    changed = has_detail & (similarity < _UNLIKE)
    left, top, width, height = cv2.boundingRect(inside.view(np.uint8))
    middle = slice(top + round(_MARGIN * height), top + round((1 - _MARGIN) * height))
    if not (has_detail & ~changed)[middle].any():
        return _NO_COPY

    _, _, stats, centres = cv2.connectedComponentsWithStats(changed.view(np.uint8))
    is_central = (np.abs((centres[1:] - (left, top)) / (width, height) - 0.5) < 0.5 - _MARGIN).all(axis=1)
    is_compact = stats[1:, cv2.CC_STAT_WIDTH] < _CAPTION_SHAPE * stats[1:, cv2.CC_STAT_HEIGHT]
    moved = stats[1:, cv2.CC_STAT_AREA][is_central & is_compact].sum() / inside.sum()
    covered = changed[middle].sum() / has_detail[middle].sum()
    agreement = np.median(similarity[has_detail & ~changed][::3])
    added = (power[changed] - gain * other_power[changed]).sum() / inside.sum()
    is_copy = agreement >= _LEAST_AGREEMENT and moved <= _MOST_MOVED and covered <= _MOST_COVERED
    return Comparison(bool(is_copy), int(np.sign(added)) if abs(added) >= _LEAST_MARK else 0)
