"""Reading a photo through a helper process, so that a file that crashes or hangs a decoder costs that file alone."""

import os
import threading
from collections.abc import Callable
from importlib.util import find_spec
from typing import IO, Any

import PIL

from lhmst_platform.collection.roots import UNREADABLE, cause_of, image_id_of, local_copy
from lhmst_platform.execution.helpers import HelperDiedError, in_helper
from lhmst_platform.vision.decoder_protocol import (
    Decoded,
    Eighth,
    Request,
    UnavailableError,
    UndecodableError,
    jpeg_reduction,
)
from lhmst_platform.vision.formats import HEAD_BYTES, image_format
from lhmst_platform.vision.jpeg_header import read_baseline

PATIENCE_SECONDS = 20.0
_LARGE_JPEG_BYTES = range(1 << 20, 64 << 20)  # a smaller file gains little, and a larger one is not held in memory

_large_image = threading.Lock()


def decode(
    root: str, raw_path: bytes, image_id: int | None, max_side: int, max_megapixels: int, colour: bool = False
) -> Decoded:
    """The upright image, never enlarged, whose longest side is at most `max_side`. Threads may call this at once.

    A large JPEG may come out as small as 0.72 of `max_side`. With an `image_id`, the file must still hold that image.
    """
    return read(root, raw_path, image_id, max_side, max_megapixels, colour).decoded()


def read(
    root: str,
    raw_path: bytes,
    image_id: int | None,
    max_side: int,
    max_megapixels: int,
    colour: bool = False,
    then: Callable[[Decoded], object] | None = None,
) -> Any:
    """What the function `then` makes of `decode`'s image, which stays in the helper. Without one, the `Answer`."""
    try:
        with local_copy(root, raw_path) as path:
            if path.exists() and not path.is_file():
                raise UnavailableError("not a regular file")
            with path.open("rb") as file:
                eighth = _eighth_of_large_jpeg(file, max_side, max_megapixels)
                try:
                    return _ask(Request(str(path), max_side, max_megapixels, colour, PATIENCE_SECONDS, eighth, then))
                finally:
                    # Checked afterwards, so that neither pixels nor blame go to an image that the file no longer holds.
                    replaced = not os.path.samestat(os.fstat(file.fileno()), path.stat())
                    if replaced or (image_id is not None and image_id_of(file) != image_id):
                        raise UnavailableError("it changed while it was being read")
    except OSError as error:
        raise UnavailableError(f"{UNREADABLE}: {cause_of(error)}") from error


def decoder_fingerprint() -> str:
    """Changes when a file that could not be decoded deserves another try."""
    return f"Pillow {PIL.__version__}, {'with' if find_spec('pillow_heif') else 'without'} HEIC"


def _eighth_of_large_jpeg(file: IO[bytes], max_side: int, max_megapixels: int) -> Eighth | None:
    """A shortcut for camera files, taken here since a helper may not have numba. None leaves all to Pillow."""
    if os.fstat(file.fileno()).st_size not in _LARGE_JPEG_BYTES or image_format(file.read(HEAD_BYTES)) != "JPEG":
        return None
    file.seek(0)
    jpeg = read_baseline(content := file.read())
    if jpeg is None or jpeg_reduction(jpeg.width, jpeg.height, max_side) < 8:
        return None
    if jpeg.width * jpeg.height > 1e6 * max_megapixels:
        return None
    from lhmst_platform.vision.jpeg_blocks import block_means

    means = block_means(content, jpeg)
    return None if means is None else Eighth((means.shape[1], means.shape[0]), means.tobytes())


def _ask(request: Request) -> object:
    from lhmst_platform.vision.decoder import answer

    try:
        if (reply := in_helper(answer, request)) is not None:
            return reply
        with _large_image:
            return in_helper(answer, request._replace(may_be_large=True))
    except HelperDiedError as death:
        reason = (
            "decoding it did not end in time" if death.ran_out_of_time else f"it crashed the decoder: {death.cause}"
        )
        raise UndecodableError(reason) from None
