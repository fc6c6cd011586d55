"""The local features of some images, as they are stored and matched."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Features(NamedTuple):
    """The features of several images. Image i has the rows from `offsets[i]` to `offsets[i + 1]`, ordered by word."""

    offsets: np.ndarray
    x: np.ndarray  # in upright full-size pixels, as are y and size
    y: np.ndarray
    size: np.ndarray  # the diameter
    angle: np.ndarray  # in radians; 0 for an upright feature
    word: np.ndarray
    descriptor: np.ndarray  # uint8 [n, 32]

    def of(self, image: int) -> "Features":
        start, end = self.offsets[image : image + 2]
        return Features(np.array([0, end - start]), *(values[start:end] for values in self[1:]))


def joined(pieces: Sequence[Features]) -> Features:
    counts = np.concatenate([[0], *(np.diff(piece.offsets) for piece in pieces)])
    columns = zip(*(piece[1:] for piece in pieces), strict=True)
    return Features(counts.cumsum(), *map(np.concatenate, columns))
