"""Geometric min-hash (Chum, Perdoch and Matas, CVPR 2009): sketches of small groups of neighbouring features."""

import numpy as np

from lhmst_platform.numerics.arrays import scrambled
from lhmst_platform.numerics.kernels import kernel
from lhmst_platform.vision.features import Features

SKETCHES = 5  # for each image: more give more seeds
REACH = 10.0  # how far a neighbour may lie from the central feature, in its diameters: farther is less repeatable
SCALE_RATIO = 2**0.5  # between a neighbour and the central feature: a wider one is less repeatable too
LEAST_NEIGHBOURS = 3  # of a central feature: with fewer, the second word adds little


def word_hashes(words: int) -> np.ndarray:
    """int64 [SKETCHES, 2, words]: the order of the words as central features, and as their neighbours."""
    salts = np.arange(1, 2 * SKETCHES + 1, dtype=np.uint64).reshape(SKETCHES, 2, 1) << 32
    return (scrambled(salts | np.arange(words, dtype=np.uint64)) >> 2).astype(np.int64)


def sketch(features: Features) -> np.ndarray:
    """int64 [images, SKETCHES]: the words of a central feature and of one neighbour, or -1 where there are none."""
    sketches = np.full((len(features.offsets) - 1, SKETCHES), -1)
    owners = np.repeat(np.arange(len(sketches)), np.diff(features.offsets))
    differs = np.diff(owners << 32 | features.word, prepend=-1, append=-1) != 0
    unique = np.flatnonzero(differs[:-1] & differs[1:])
    points = np.column_stack([features.x, features.y, features.size])[unique].astype(np.float64)
    hashes = word_hashes(int(features.word.max(initial=0)) + 1)
    _sketch(np.searchsorted(unique, features.offsets), points, features.word[unique], hashes, sketches)
    return sketches


@kernel
def _sketch(offsets: np.ndarray, points: np.ndarray, words: np.ndarray, hashes: np.ndarray, out: np.ndarray) -> None:
    for image in range(len(out)):
        for number in range(SKETCHES):
            least = 1 << 62
            for centre in range(offsets[image], offsets[image + 1]):
                if hashes[number, 0, words[centre]] >= least:
                    continue
                x, y, size = points[centre, 0], points[centre, 1], points[centre, 2]
                neighbours, chosen = 0, -1
                for other in range(offsets[image], offsets[image + 1]):
                    near = (points[other, 0] - x) ** 2 + (points[other, 1] - y) ** 2 <= (REACH * size) ** 2
                    if near and other != centre and size / SCALE_RATIO <= points[other, 2] <= size * SCALE_RATIO:
                        neighbours += 1
                        if chosen < 0 or hashes[number, 1, words[other]] < hashes[number, 1, chosen]:
                            chosen = words[other]
                if neighbours >= LEAST_NEIGHBOURS:
                    least = hashes[number, 0, words[centre]]
                    out[image, number] = words[centre] << 32 | chosen
