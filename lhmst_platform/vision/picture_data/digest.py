"""The SHA-256 of a file's picture data."""

import hashlib
import struct
import zlib
from collections.abc import Callable
from typing import IO

from lhmst_platform.vision.formats import HEAD_BYTES, image_format
from lhmst_platform.vision.picture_data import boxes, chunks, jpeg, tiff
from lhmst_platform.vision.picture_data.source import Pieces, Source


def _camera_raw(source: Source) -> Pieces:
    head = source.at(0, 8)
    if head == b"FUJIFILM":
        preview, _, _, _, sensor, size = struct.unpack(">6I", source.at(84, 24))
        yield from jpeg.pieces(source, preview)
        yield from source.span(sensor, size)
    else:
        yield from boxes.cr3_pieces(source) if head.endswith(b"ftyp") else tiff.pieces(source)


# A BMP file has no metadata.
_PIECES: dict[str | None, Callable[[Source], Pieces]] = {
    "JPEG": jpeg.pieces,
    "PNG": chunks.png_pieces,
    "WEBP": chunks.webp_pieces,
    "GIF": chunks.gif_pieces,
    "PPM": chunks.netpbm_pieces,
    "TIFF": tiff.pieces,
    "AVIF": boxes.avif_pieces,
    "HEIF": boxes.heif_pieces,
    "JPEG2000": boxes.jpeg2000_pieces,
    "RAW": _camera_raw,
}


def picture_digest(file: IO[bytes]) -> bytes | None:
    """None if the picture cannot be told from the rest of the file."""
    source = Source(file)
    if (found := image_format(source.at(0, HEAD_BYTES))) not in _PIECES:
        return None
    digest = hashlib.sha256(f"{found}\0".encode())
    try:
        for piece in _PIECES[found](source):
            digest.update(piece)
    except (ValueError, LookupError, struct.error, zlib.error):
        return None
    return digest.digest() if source.has_given_pixels else None
