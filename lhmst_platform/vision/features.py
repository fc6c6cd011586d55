"""The local features of some images, as they are stored and matched. The format is declared here alone.

numba copies these constants into the kernels of other files, and its cache misses an edit here: clear `__pycache__`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

SIFT_DIMENSIONS = 128  # of a descriptor as it is computed
DIMENSIONS = 64  # as it is stored, at 4 bits each: byte i has coordinate i low, and DESCRIPTOR_BYTES + i high
DESCRIPTOR_BYTES = DIMENSIONS // 2
TOP_LEVEL = 15

# Only features of one kind can match: a saddle, a bright blob or a dark blob, each upright or oriented.
SHAPES = 3
KINDS = 2 * SHAPES


class Features(NamedTuple):
    """The features of several images. Image i has the rows from `offsets[i]` to `offsets[i + 1]`, ordered by word."""

    offsets: np.ndarray
    x: np.ndarray  # in upright full-size pixels, as are y and size
    y: np.ndarray
    size: np.ndarray  # the diameter
    angle: np.ndarray  # in radians; 0 for an upright feature, and below 0 where the descriptor was mirrored
    word: np.ndarray
    descriptor: np.ndarray  # uint8 [n, DESCRIPTOR_BYTES]

    def of(self, image: int) -> "Features":
        start, end = self.offsets[image : image + 2]
        return Features(np.array([0, end - start]), *(values[start:end] for values in self[1:]))


def pack(levels: np.ndarray) -> np.ndarray:
    """Stored descriptors, from uint8 [n, DIMENSIONS] of at most TOP_LEVEL."""
    return levels[:, :DESCRIPTOR_BYTES] | levels[:, DESCRIPTOR_BYTES:] << 4


def unpack(stored: np.ndarray) -> np.ndarray:
    return np.concatenate([stored & TOP_LEVEL, stored >> 4], axis=1)


def joined(pieces: Sequence[Features]) -> Features:
    counts = np.concatenate([[0], *(np.diff(piece.offsets) for piece in pieces)])
    columns = zip(*(piece[1:] for piece in pieces), strict=True)
    return Features(counts.cumsum(), *map(np.concatenate, columns))
