"""What the decoder is asked and what it answers. Both sides of the process boundary import this, so it stays light."""

from collections.abc import Callable
from datetime import datetime
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

from lhmst_platform.errors import InputError

if TYPE_CHECKING:
    import numpy as np

THUMBNAIL_SIDE = 320
LARGE_MEGAPIXELS = 100  # larger images are decoded one at a time, so that memory does not grow with the workers

NEEDS_HEIC = 'a HEIC image, which waits for `pip install "lhmst[heic]"`'
NEEDS_RAW = 'a camera RAW file, which waits for `pip install "lhmst[raw]"`'
_EXTRAS = {NEEDS_HEIC: "pillow_heif", NEEDS_RAW: "rawpy"}

# A JPEG decodes far more cheaply at 1/2, 1/4 or 1/8 of its size, and a RAW file from its preview. Landing this far
# under the working size is accepted for that, so that a camera's 6,000 px become 750 px when 1,024 are asked for.
LEAST_SHARE_OF_SIDE = 0.72


def installed_extras() -> list[str]:
    """The reasons to skip a file that do not hold in this process, since it has the extra that they ask for."""
    return [reason for reason, module in _EXTRAS.items() if find_spec(module)]


class UndecodableError(InputError):
    """The content is at fault, so the same bytes would fail again. The message is the reason."""


class UnavailableError(InputError):
    """The file or the machine is at fault for now. That says nothing about the image, so it is never cached."""


class Metadata(NamedTuple):
    """What a file says about its picture. Two files of one image may differ in it."""

    taken_at: datetime | None = None
    latitude: float | None = None
    longitude: float | None = None
    frames: int | None = None


class Decoded(NamedTuple):
    """An upright image at working size. `width` and `height` are upright too, but at full size."""

    pixels: "np.ndarray"  # uint8, [rows, columns] for grey and [rows, columns, 3] for colour
    visible: "np.ndarray | None"  # bool [rows, columns]; None if nothing is transparent
    thumbnail: bytes  # JPEG
    width: int
    height: int
    taken_at: datetime | None = None
    latitude: float | None = None
    longitude: float | None = None
    frames: int | None = None


class Request(NamedTuple):
    path: str
    name: str  # the file's own, where `path` is that of a temporary copy
    max_side: int  # 0 asks for the `Metadata` alone
    max_megapixels: int
    colour: bool
    seconds: float  # of processor time, to which two are added for each megapixel
    then: Callable[[Decoded], object] | None
    may_be_large: bool = False


class Answer(NamedTuple):
    """`Decoded` with its arrays as bytes, which spares a helper that only decodes the import of numpy."""

    shape: tuple[int, ...]
    pixels: bytearray
    alpha: bytes | None
    thumbnail: bytes
    size: tuple[int, int]
    metadata: Metadata

    def decoded(self) -> Decoded:
        import numpy as np

        pixels = np.frombuffer(self.pixels, np.uint8).reshape(self.shape)
        visible = None if self.alpha is None else np.frombuffer(self.alpha, np.uint8).reshape(self.shape[:2]) >= 128
        return Decoded(pixels, visible, self.thumbnail, *self.size, **self.metadata._asdict())
