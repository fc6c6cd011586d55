"""Loading a JPEG as small as the working size allows."""

import hashlib
import io
import zlib
from typing import IO

from PIL import Image, ImageFile

from lhmst_platform.vision.decoder_protocol import LEAST_SHARE_OF_SIDE
from lhmst_platform.vision.jpeg_header import read_baseline

SHORTCUT_BYTES = range(1 << 20, 64 << 20)  # a smaller file gains little, and a larger one is not copied in memory

_END = b"\xff\xd9"
# Coded data for any block that is still missing, after whichever restart marker the decoder waits for.
_NOISE = hashlib.shake_128().digest(1024).replace(b"\xff", b"\0")
_FILLING = _NOISE + b"".join(bytes([0xFF, 0xD0 + number]) + _NOISE for number in range(8))


def load_jpeg(image: Image.Image, file: IO[bytes], max_side: int) -> Image.Image:
    """The pixels of `image`, which was just opened from `file`, reduced by up to 8."""
    reduction, length = max(1, int(max(image.size) / (LEAST_SHARE_OF_SIDE * max_side))), file.seek(0, io.SEEK_END)
    if reduction >= 8 and length in SHORTCUT_BYTES and (eighth := _eighth(_content(file))):
        return eighth
    try:
        return _loaded(image, length, reduction)
    except OSError as error:
        if error.errno is not None or not _lacks_only_its_end(content := _content(file), image, reduction):
            raise
    return _decoded(content + _END, reduction)


def _content(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()


def _eighth(content: bytes) -> Image.Image | None:
    """A shortcut for the files that cameras write. None leaves all to libjpeg."""
    if (header := read_baseline(content)) is None:
        return None
    from lhmst_platform.vision.jpeg_blocks import block_means

    means = block_means(content, header)
    return None if means is None else Image.frombytes("YCbCr", (means.shape[1], means.shape[0]), means.tobytes())


def _loaded(image: Image.Image, length: int, reduction: int) -> Image.Image:
    assert isinstance(image, ImageFile.ImageFile)
    image.decodermaxblock = length  # libjpeg's arithmetic decoder cannot wait for more data
    image.draft(None, (max(1, image.width // reduction), max(1, image.height // reduction)))
    image.load()
    return image


def _decoded(content: bytes, reduction: int) -> Image.Image:
    return _loaded(Image.open(io.BytesIO(content), formats=["JPEG"]), len(content), reduction)


def _lacks_only_its_end(content: bytes, image: Image.Image, reduction: int) -> bool:
    """A file that holds every row decodes alike whatever follows it. One that is cut off takes that for its rest."""
    if image.info.get("progressive"):
        reduction = 1  # its later scans do not show in a small picture
    content = content.removesuffix(_END[:1])
    try:
        plain, filled = (zlib.crc32(_decoded(content + rest, reduction).tobytes()) for rest in (_END, _FILLING + _END))
    except OSError:
        return False
    return plain == filled
