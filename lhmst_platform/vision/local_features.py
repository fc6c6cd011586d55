"""Local features of a picture: Hessian keypoints with RootSIFT descriptors."""

from typing import NamedTuple

import cv2
import numpy as np

from lhmst_platform.vision.descriptors import describe, main_directions
from lhmst_platform.vision.keypoints import detect

WORKING_AREA = 400_000  # pixels; a smaller picture is enlarged towards it, at most twofold
_TURNED_SHARE = 2 / 9
_SHAPES = 3
KINDS = 2 * _SHAPES  # only features of one kind can match: three shapes, each upright or turned

# Lifts the shadows, so that keypoints do not all go to the sunlit parts.
_TONES = 20 * np.sqrt(np.arange(256, dtype=np.float32) + 8)


class LocalFeatures(NamedTuple):
    keypoints: np.ndarray  # float32 [n, 4]: x, y and diameter in the picture's pixels, and the angle in radians
    descriptors: np.ndarray  # float32 [n, 128], of unit length
    kinds: np.ndarray  # int32 [n], below KINDS


def root_sift(grey: np.ndarray, max_features: int, visible: np.ndarray | None = None) -> LocalFeatures:
    """Most features are described upright, which is far more telling when both photos are, as most are.

    The strongest are described once more, turned to their main direction, so that a rotated view matches too.
    Coordinates put the centre of the first pixel at 0.
    """
    rows, columns = grey.shape
    zoom = min(2.0, (WORKING_AREA / grey.size) ** 0.5)
    size = max(1, round(columns * zoom)), max(1, round(rows * zoom))
    space, blobs = detect(cv2.resize(cv2.LUT(grey, _TONES), size, interpolation=cv2.INTER_CUBIC))
    x, y = (blobs.x + 0.5) * (columns / size[0]) - 0.5, (blobs.y + 0.5) * (rows / size[1]) - 0.5

    # Large keypoints are favoured, since they survive a change of distance.
    ranked = np.argsort(-blobs.response * blobs.sigma**1.2, kind="stable")
    if visible is not None:
        at = np.rint([y[ranked], x[ranked]]).astype(np.intp).clip(0, [[rows - 1], [columns - 1]])
        ranked = ranked[visible[at[0], at[1]]]
    turned = ranked[: round(max_features * _TURNED_SHARE)]
    upright = ranked[: max_features - len(turned)]
    chosen = np.concatenate([upright, turned])
    keypoints = np.stack([blobs.x, blobs.y, blobs.sigma, np.zeros_like(blobs.x)], axis=1)[chosen]
    keypoints[len(upright) :, 3] = main_directions(space, keypoints[len(upright) :])
    descriptors = describe(space, keypoints)

    kinds = blobs.shape[chosen].astype(np.int32)
    kinds[len(upright) :] += _SHAPES
    keypoints[:, 0], keypoints[:, 1] = x[chosen], y[chosen]
    keypoints[:, 2] *= 2 / zoom
    return LocalFeatures(keypoints, descriptors, kinds)
