"""Local features of a picture: Hessian keypoints with RootSIFT descriptors."""

from typing import NamedTuple

import cv2
import numpy as np

from lhmst_platform.vision.decoder_protocol import Decoded
from lhmst_platform.vision.descriptors import describe, dominant_orientations
from lhmst_platform.vision.features import SHAPES, Features
from lhmst_platform.vision.keypoints import Blobs, detect
from lhmst_platform.vision.poses import make_right_handed
from lhmst_platform.vision.tones import even_tones
from lhmst_platform.vision.vocabulary import Vocabulary

WORKING_AREA = 300_000  # pixels: more find finer detail, and the time grows with them
_MOST_ZOOM = 2.0  # a small picture is enlarged at most this much, as more only adds blur
_ORIENTED_SHARE = 1 / 4  # of the features: more match rotated views better, and upright ones worse
_SCALE_PREFERENCE = 1.2  # the power of the scale in a keypoint's rank: large ones survive a change of distance
_CENTRE_PREFERENCE = 2.8  # more keeps keypoints on the subject, and fewer where photos overlap at their sides
_REGIONS = 8  # to a side: keypoints compete within about one, so that foliage does not take them all
_LEAST_COMPETITION = 0.1  # of the mean region's: less gives plain regions more keypoints, on their noise too
_BELOW_ZERO = 2 * np.pi + 1e-3


class LocalFeatures(NamedTuple):
    keypoints: np.ndarray  # float32 [n, 4]: x, y and diameter in the picture's pixels, and the angle in radians
    descriptors: np.ndarray  # float32 [n, SIFT_DIMENSIONS], of unit length
    kinds: np.ndarray  # int32 [n], below KINDS


def extract_features(image: Decoded, vocabulary: Vocabulary, max_features: int) -> Features:
    """One image's features as they are stored, in the pixels of its full size."""
    keypoints, descriptors, kinds = root_sift(image.pixels, max_features, image.visible)
    words, stored = vocabulary.encode(descriptors, kinds)
    order = np.argsort(words, kind="stable")
    x, y, size, angle = keypoints[order].T
    zoom_y, zoom_x = image.height / image.pixels.shape[0], image.width / image.pixels.shape[1]
    return Features(
        offsets=np.array([0, len(order)]),
        x=(x + 0.5) * zoom_x - 0.5,
        y=(y + 0.5) * zoom_y - 0.5,
        size=(size * zoom_x).astype(np.float16),
        angle=angle.astype(np.float16),
        word=words[order],
        descriptor=stored[order],
    )


def root_sift(grey: np.ndarray, max_features: int, visible: np.ndarray | None = None) -> LocalFeatures:
    """Most features are described upright, which is far more telling when both photos are, as most are.

    The strongest are described once more, at their dominant orientation, so that a rotated view matches too.
    Coordinates put the centre of the first pixel at 0.
    """
    rows, columns = grey.shape
    zoom = min(_MOST_ZOOM, (WORKING_AREA / grey.size) ** 0.5)
    size = max(1, round(columns * zoom)), max(1, round(rows * zoom))
    space, blobs = detect(cv2.resize(even_tones(grey), size, interpolation=cv2.INTER_CUBIC))
    x, y = (blobs.x + 0.5) * (columns / size[0]) - 0.5, (blobs.y + 0.5) * (rows / size[1]) - 0.5

    ranked = np.argsort(-_merits(blobs, x / columns, y / rows), kind="stable")
    if visible is not None:
        at = np.rint([y[ranked], x[ranked]]).astype(np.intp).clip(0, [[rows - 1], [columns - 1]])
        ranked = ranked[visible[at[0], at[1]]]
    oriented = ranked[: round(max_features * _ORIENTED_SHARE)]
    upright = ranked[: max_features - len(oriented)]
    # From the top down, so that sampling their patches stays in the processor's cache.
    chosen = np.concatenate([some[np.argsort(y[some], kind="stable")] for some in (upright, oriented)])
    keypoints = np.stack([blobs.x, blobs.y, blobs.sigma, np.zeros_like(blobs.x)], axis=1)[chosen]
    keypoints[len(upright) :, 3] = dominant_orientations(space, keypoints[len(upright) :])
    descriptors = describe(space, keypoints)
    angles = keypoints[len(upright) :, 3]
    angles[:] = angles % (2 * np.pi) - np.where(make_right_handed(descriptors[len(upright) :]), _BELOW_ZERO, 0)

    kinds = blobs.shape[chosen].astype(np.int32)
    kinds[len(upright) :] += SHAPES
    keypoints[:, 0], keypoints[:, 1] = x[chosen], y[chosen]
    keypoints[:, 2] *= 2 / zoom
    return LocalFeatures(keypoints, descriptors, kinds)


def _merits(blobs: Blobs, across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Positions are in shares of the picture's sides."""
    row, column = (np.array([down, across]) * _REGIONS).astype(np.intp).clip(0, _REGIONS - 1)
    totals = np.bincount(row * _REGIONS + column, np.sqrt(blobs.response), _REGIONS**2).astype(np.float32)
    competition = cv2.GaussianBlur(totals.reshape(_REGIONS, _REGIONS), (3, 3), 0.7)
    centrality = np.exp(-_CENTRE_PREFERENCE * ((across - 0.5) ** 2 + (down - 0.5) ** 2))
    rivals = competition[row, column] + _LEAST_COMPETITION * competition.mean()
    return blobs.response * blobs.sigma**_SCALE_PREFERENCE * centrality / rivals
