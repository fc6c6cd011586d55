"""The picture that `find` searches with: a file, or a box of it, at its own scale and at a coarser one."""

import io
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from lhmst_platform.collection.isolated_decoding import decode
from lhmst_platform.errors import InputError
from lhmst_platform.vision.decoder_protocol import THUMBNAIL_SIDE, Decoded

Box = tuple[int, int, int, int]

# A detail is small in the photos that show it, so only its coarsest features are among theirs. Finer ones, as of
# leaves, can crowd those out unless it is reduced to about this side.
_COARSE_SIDE = 140
_SMALLEST_BOX = 16  # pixels
_LARGEST_DECODED_SIDE = 4096  # a box of a larger picture loses sharpness, and no photo's features are that fine


class QueryPicture(NamedTuple):
    path: Path
    box: Sequence[float] | None  # left, top, right and bottom, in upright full-size pixels
    max_megapixels: int

    def decoded(self, side: int, colour: bool = False) -> tuple[Decoded, tuple[int, int]]:
        """With the place of its top left corner in the whole picture."""
        if self.box is None:
            return self._decode(side, colour), (0, 0)
        whole = self._decode(side, colour=True)
        left, top, right, bottom = box = _inside(self.box, whole.width, whole.height)
        full_side = max(whole.width, whole.height)
        needed = min(side * full_side // max(right - left, bottom - top), full_side, _LARGEST_DECODED_SIDE)
        if needed > max(whole.pixels.shape[:2]):
            whole = self._decode(needed, colour=True)
        part = _resampled(whole, box, side)
        Image.fromarray(_resampled(whole, box, THUMBNAIL_SIDE).pixels).save(thumbnail := io.BytesIO(), "JPEG")
        pixels = part.pixels if colour else np.array(Image.fromarray(part.pixels).convert("L"))
        return part._replace(pixels=pixels, thumbnail=thumbnail.getvalue()), (left, top)

    def _decode(self, side: int, colour: bool) -> Decoded:
        folder, name = str(self.path.absolute().parent), os.fsencode(self.path.name)
        return decode(folder, name, None, side, self.max_megapixels, colour)


def blurred(image: Decoded) -> Decoded:
    """The same picture with few pixels."""
    return _resampled(image, (0, 0, image.width, image.height), _COARSE_SIDE)


def check_box(box: Sequence[float] | None) -> None:
    if box is not None and not (len(box) == 4 and all(map(math.isfinite, box)) and box[0] < box[2] and box[1] < box[3]):
        raise InputError(
            "A box is LEFT,TOP,RIGHT,BOTTOM in pixels, with LEFT less than RIGHT and TOP less than BOTTOM."
        )


def _inside(box: Sequence[float], width: int, height: int) -> Box:
    left, top, right, bottom = np.clip(np.rint(box), 0, [width, height] * 2).astype(int).tolist()
    if min(right - left, bottom - top) < _SMALLEST_BOX:
        raise InputError(
            f"the box must cover at least {_SMALLEST_BOX} × {_SMALLEST_BOX} of its {width} × {height} pixels"
        )
    return left, top, right, bottom


def _resampled(image: Decoded, box: Box, side: int) -> Decoded:
    """The box, never enlarged, with at most `side` pixels along its longer side."""
    rows, columns = image.pixels.shape[:2]
    left, top, right, bottom = np.minimum(
        np.multiply(box, [columns / image.width, rows / image.height] * 2), [columns, rows] * 2
    )
    scale = min(1, side / max(right - left, bottom - top))
    size = max(1, round((right - left) * scale)), max(1, round((bottom - top) * scale))

    def resized(layer: np.ndarray) -> np.ndarray:
        return np.array(Image.fromarray(layer).resize(size, Image.Resampling.HAMMING, (left, top, right, bottom)))

    visible = None if image.visible is None else resized(image.visible)
    return image._replace(pixels=resized(image.pixels), visible=visible, width=box[2] - box[0], height=box[3] - box[1])
