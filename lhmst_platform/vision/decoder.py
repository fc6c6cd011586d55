"""From a file to its picture, or to the reason why it has none. This runs in a helper process."""

import errno
import mmap
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from PIL import Image, PngImagePlugin, UnidentifiedImageError

from lhmst_platform.vision import camera_raw
from lhmst_platform.vision.decoder_protocol import (
    LARGE_MEGAPIXELS,
    NEEDS_HEIC,
    Answer,
    Metadata,
    Request,
    UnavailableError,
    UndecodableError,
)
from lhmst_platform.vision.formats import HEAD_BYTES, image_format, is_named_as_raw, reason_to_skip
from lhmst_platform.vision.jpeg import load_jpeg
from lhmst_platform.vision.metadata import metadata_of, orientation_of
from lhmst_platform.vision.pixels import working_picture

NO_MEMORY = "there is not enough memory to decode it"

# Photoshop leaves tens of megabytes of XMP in some PNG files, and Pillow stops at one.
_MOST_PNG_TEXT = 256 << 20
# What the hungriest codecs may need.
_BYTES_A_PIXEL, _BYTES_A_CODEC = 16, 128 << 20
_UNKNOWN_PIXELS = 64_000_000


def answer(request: Request) -> object:
    """An `Answer`, or what `request.then` makes of it. None for a large image that has to be asked for again."""
    try:
        with Path(request.path).open("rb") as file:
            picture = _picture(file, request)
    except UndecodableError:
        raise
    except Exception as error:  # Pillow reports damage with a dozen types
        # A damaged offset makes a seek fail with EINVAL. Any other error number comes from the disk.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        if isinstance(error, ImportError):
            raise UnavailableError(f"its decoder does not load: {error}") from None
        if isinstance(error, MemoryError) or lacks_memory(request):
            raise UnavailableError(NO_MEMORY) from None
        cause = "its header cannot be read" if isinstance(error, UnidentifiedImageError) else str(error)
        raise UndecodableError(f"damaged: {cause.partition(' (')[0].strip() or type(error).__name__}") from None
    finally:
        _limit_processor_time(0)
    return request.then(picture.decoded()) if isinstance(picture, Answer) and request.then else picture


def lacks_memory(request: Request) -> bool:
    """Whether a failure may be for want of memory, which many codecs report as damage, or by crashing."""
    pixels = _UNKNOWN_PIXELS
    _limit_processor_time(request.seconds)
    with suppress(Exception), Path(request.path).open("rb") as file:
        if (found := _format_of(file, request)) != "RAW":
            with _opened(file, found) as image:
                pixels = image.width * image.height
    _limit_processor_time(0)
    try:
        # Never touched, so it costs no memory.
        mmap.mmap(-1, _BYTES_A_CODEC + _BYTES_A_PIXEL * pixels, mmap.MAP_PRIVATE).close()
    except (OSError, OverflowError):
        return True
    return False


def _picture(file: BinaryIO, request: Request) -> Answer | Metadata | None:
    """The frame that Pillow opens: the first one, or a HEIC file's primary image."""
    _limit_processor_time(request.seconds)
    found = _format_of(file, request)
    if found == "RAW":
        return _raw_picture(file, request)
    with _opened(file, found) as image:
        if not _admit(image.size, request):
            return None
        if not request.max_side:
            return metadata_of(image)
        if found == "JPEG":
            size, picture = image.size, load_jpeg(image, file, request.max_side)
        else:
            image.load()
            size, picture = image.size, image
        return working_picture(picture, size, orientation_of(image), request)._replace(metadata=metadata_of(image))


def _raw_picture(file: BinaryIO, request: Request) -> Answer | Metadata | None:
    metadata = camera_raw.metadata_of_raw(file)
    if not request.max_side:
        return metadata
    with camera_raw.opened(file) as raw:
        if not _admit(raw.size, request):
            return None
        answer = working_picture(raw.picture(request.max_side), raw.size, raw.orientation, request)
    return answer._replace(metadata=metadata)


def _format_of(file: BinaryIO, request: Request) -> str:
    head = file.read(HEAD_BYTES)
    found = image_format(head)
    if found is None:
        raise UndecodableError(reason_to_skip(request.name, head))
    # Pillow would read only the small preview of a RAW file that is a TIFF file.
    is_raw = found == "TIFF" and (is_named_as_raw(request.name) or camera_raw.holds_sensor_data(file))
    return "RAW" if is_raw else found


@contextmanager
def _opened(file: BinaryIO, found: str) -> Iterator[Image.Image]:
    Image.MAX_IMAGE_PIXELS = None  # the request carries the limit
    PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY = _MOST_PNG_TEXT
    if found == "HEIF":
        _register_heif()
    with Image.open(file, formats=[found]) as image:
        yield image


def _admit(size: tuple[int, int], request: Request) -> bool:
    """Refuse an image that is too large, and allow the time for another. False if it must wait for its turn."""
    megapixels = size[0] * size[1] / 1e6
    if megapixels > request.max_megapixels:
        raise UndecodableError(
            f"larger than {request.max_megapixels:,} megapixels, the setting features.max_megapixels"
        )
    _limit_processor_time(request.seconds + 2 * megapixels)
    return megapixels <= LARGE_MEGAPIXELS or request.may_be_large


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
