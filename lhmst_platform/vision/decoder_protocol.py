"""What the decoder is asked and what it answers. Both sides of the process boundary import this, so it stays light."""

from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from lhmst_platform.errors import InputError

if TYPE_CHECKING:
    import numpy as np

THUMBNAIL_SIDE = 320
LARGE_MEGAPIXELS = 100  # larger images are decoded one at a time, so that memory does not grow with the workers
NEEDS_HEIC = 'a HEIC image, which waits for `pip install "lhmst[heic]"`'

# A JPEG decodes far more cheaply at 1/2, 1/4 or 1/8 of its size. Landing this far under the working size is accepted
# for that, so that a camera's 6,000 px become 750 px when 1,024 are asked for.
_LEAST_SHARE_OF_SIDE = 0.72


def jpeg_reduction(width: int, height: int, max_side: int) -> int:
    """How many times smaller a JPEG may be decoded."""
    return max(1, int(max(width, height) / (_LEAST_SHARE_OF_SIDE * max_side)))


class UndecodableError(InputError):
    """The content is at fault, so the same bytes would fail again. The message is the reason."""


class UnavailableError(InputError):
    """The file is gone, cannot be read or has changed. That says nothing about its image, so it is never cached."""


class Decoded(NamedTuple):
    """An upright image at working size. `width` and `height` are upright too, but at full size."""

    pixels: "np.ndarray"  # uint8, [rows, columns] for grey and [rows, columns, 3] for colour
    visible: "np.ndarray | None"  # bool [rows, columns]; None if nothing is transparent
    thumbnail: bytes  # JPEG
    width: int
    height: int
    taken_at: datetime | None
    latitude: float | None
    longitude: float | None


class Eighth(NamedTuple):
    """A large JPEG at an eighth of its size, which the asking process has already worked out."""

    size: tuple[int, int]
    ycbcr: bytes


class Request(NamedTuple):
    path: str
    max_side: int
    max_megapixels: int
    colour: bool
    seconds: float  # of processor time, to which two are added for each megapixel
    eighth: Eighth | None
    then: Callable[[Decoded], object] | None
    may_be_large: bool = False


class Answer(NamedTuple):
    """`Decoded` with its arrays as bytes, which spares a helper that only decodes the import of numpy."""

    shape: tuple[int, ...]
    pixels: bytearray
    alpha: bytes | None
    thumbnail: bytes
    size: tuple[int, int]
    taken_at: datetime | None
    position: tuple[float, float] | None

    def decoded(self) -> Decoded:
        import numpy as np

        pixels = np.frombuffer(self.pixels, np.uint8).reshape(self.shape)
        visible = None if self.alpha is None else np.frombuffer(self.alpha, np.uint8).reshape(self.shape[:2]) >= 128
        return Decoded(pixels, visible, self.thumbnail, *self.size, self.taken_at, *(self.position or (None, None)))
