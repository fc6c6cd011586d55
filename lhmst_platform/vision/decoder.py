"""From a file to its picture, or to the reason why it has none. This runs in a helper process."""

import errno
import signal
from functools import cache
from pathlib import Path
from typing import IO

from PIL import Image, UnidentifiedImageError

from lhmst_platform.vision.decoder_protocol import (
    LARGE_MEGAPIXELS,
    NEEDS_HEIC,
    Answer,
    Request,
    UnavailableError,
    UndecodableError,
)
from lhmst_platform.vision.formats import HEAD_BYTES, image_format, reason_to_skip
from lhmst_platform.vision.pixels import decode_image


def answer(request: Request) -> object:
    """An `Answer`, or what `request.then` makes of it. None for a large image that has to be asked for again."""
    try:
        with Path(request.path).open("rb") as file:
            picture = _picture(file, request)
    except UndecodableError:
        raise
    except MemoryError:
        raise UnavailableError("there is not enough memory to decode it") from None
    except UnidentifiedImageError:
        raise UndecodableError("damaged: its header cannot be read") from None
    except Exception as error:  # Pillow reports damage with a dozen types
        # A damaged offset makes a seek fail with EINVAL. Any other error number comes from the disk.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise UndecodableError(f"damaged: {str(error).partition(' (')[0].strip() or type(error).__name__}") from None
    finally:
        _limit_processor_time(0)
    return request.then(picture.decoded()) if picture and request.then else picture


def _picture(file: IO[bytes], request: Request) -> Answer | None:
    Image.MAX_IMAGE_PIXELS = None  # the request carries the limit
    _limit_processor_time(request.seconds)
    head = file.read(HEAD_BYTES)
    found = image_format(head)
    if found is None:
        raise UndecodableError(reason_to_skip(request.path, head))
    if found == "HEIF":
        _register_heif()
    with Image.open(file, formats=[found]) as image:
        megapixels = image.width * image.height / 1e6
        if megapixels > request.max_megapixels:
            raise UndecodableError(
                f"larger than {request.max_megapixels:,} megapixels, the setting features.max_megapixels"
            )
        if megapixels > LARGE_MEGAPIXELS and not request.may_be_large:
            return None
        _limit_processor_time(request.seconds + 2 * megapixels)
        return decode_image(image, request.max_side, request.colour, request.eighth)


def _limit_processor_time(seconds: float) -> None:
    """SIGPROF ends the process, even inside a C library. Unlike the clock, it ignores a busy or sleeping machine."""
    signal.setitimer(signal.ITIMER_PROF, seconds)


@cache
def _register_heif() -> None:
    try:
        import pillow_heif
    except ImportError:
        raise UndecodableError(NEEDS_HEIC) from None
    pillow_heif.register_heif_opener()
