"""Whether one small picture is another after an edit: turned, mirrored, cropped, straightened, retouched or resaved."""

import cv2
import numpy as np

_SIDE = 48  # at which pictures are compared: coarse enough to overlook compression and small repairs
_LEAST_CORRELATION = 0.85  # higher follows fewer strong edits, and lower takes a like picture for the same
_FLAT = 0.25  # grey levels of standard deviation, under which a picture has nothing to compare
_LOWES_RATIO = 0.8
_LEAST_INLIERS = 8


def is_same_picture(old_jpeg: bytes, new_jpeg: bytes) -> bool:
    old, new = (cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE) for jpeg in (old_jpeg, new_jpeg))
    if old is None or new is None:
        return False
    turns = [np.ascontiguousarray(np.rot90(side, turn)) for side in (new, new[:, ::-1]) for turn in range(4)]
    if any(_correlation(old, turned, np.ones_like(old)) >= _LEAST_CORRELATION for turned in turns):
        return True
    return _aligned_correlation(old, new) >= _LEAST_CORRELATION


def _aligned_correlation(old: np.ndarray, new: np.ndarray) -> float:
    """Under the similarity transform that their SIFT features agree on."""
    (old_points, old_descriptors), (new_points, new_descriptors) = (
        cv2.SIFT.create().detectAndCompute(picture, None) for picture in (old, new)
    )
    if min(len(old_points), len(new_points)) < _LEAST_INLIERS:
        return 0.0
    nearest = cv2.BFMatcher().knnMatch(new_descriptors, old_descriptors, k=2)
    matches = [best for best, second in nearest if best.distance < _LOWES_RATIO * second.distance]
    if len(matches) < _LEAST_INLIERS:
        return 0.0
    source = np.array([new_points[match.queryIdx].pt for match in matches])
    target = np.array([old_points[match.trainIdx].pt for match in matches])
    transform, inliers = cv2.estimateAffinePartial2D(source, target)
    if transform is None or len(np.unique(target[inliers[:, 0] > 0], axis=0)) < _LEAST_INLIERS:
        return 0.0
    warped, covered = (cv2.warpAffine(layer, transform, old.shape[::-1]) for layer in (new, np.ones_like(new)))
    return _correlation(old, warped, covered)


def _correlation(a: np.ndarray, b: np.ndarray, covered: np.ndarray) -> float:
    """Pearson's, of the fine structure, since skies and horizons alone make many photos correlate."""
    small_a, small_b, inside = (
        cv2.resize(layer.astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) for layer in (a, b, covered)
    )
    mask = inside > 0.999
    if mask.sum() < _SIDE:
        return 0.0
    weights = cv2.blur(mask.astype(np.float32), (9, 9)).clip(min=1e-6)
    details = [(small - cv2.blur(small * mask, (9, 9)) / weights)[mask] for small in (small_a, small_b)]
    return float(np.corrcoef(*details)[0, 1]) if min(detail.std() for detail in details) >= _FLAT else 0.0
