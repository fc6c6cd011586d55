"""The formats that are a row of chunks, PNG, WebP and GIF, and Netpbm with its comments."""

import re
import struct
import zlib
from contextlib import suppress

from lhmst_platform.vision.picture_data.source import BLOCK_BYTES, Pieces, Source
from lhmst_platform.vision.picture_data.tiff import orientation

_PNG_CODING = b"IHDR", b"PLTE", b"tRNS"
_PNG_XMP, _PNG_EXIF = b"XML:com.adobe.xmp", b"Raw profile type exif"
_MOST_PNG_TEXT = 256 << 20
_WEBP_PIXELS = b"VP8 ", b"VP8L", b"ALPH", b"ANMF"
_GIF_FRAME, _GIF_EXTENSION, _GIF_FRAME_CONTROL = b",", b"!", b"\xf9"
_NETPBM_NUMBER = re.compile(rb"(?:\s|#[^\r\n]*[\r\n])*+(\d+)")


def png_pieces(source: Source) -> Pieces:
    """How the data is cut into chunks does not count."""
    offset, exif, texts = 8, b"", {}
    while len(head := source.at(offset, 8)) == 8 and head[4:] != b"IEND":
        size, kind = struct.unpack(">I4s", head)
        if kind in (b"IDAT", b"fdAT"):
            yield from source.span(offset + 8, size)
        elif kind in _PNG_CODING:
            yield kind + source.at(offset + 8, size)
        elif kind == b"eXIf":
            exif = source.at(offset + 8, size)
        elif kind in (b"tEXt", b"zTXt", b"iTXt"):
            keyword, _, text = source.at(offset + 8, size).partition(b"\0")
            with suppress(zlib.error):
                texts[keyword] = _png_text(kind, text) if keyword in (_PNG_XMP, _PNG_EXIF) else b""
        offset += size + 12
    with suppress(ValueError):  # ImageMagick writes three lines of header, and then hex digits
        exif = exif or bytes.fromhex(b"".join(texts.get(_PNG_EXIF, b"").split(b"\n")[3:]).decode())
    yield orientation(exif, texts.get(_PNG_XMP, b""))


def _png_text(kind: bytes, content: bytes) -> bytes:
    is_packed = kind == b"zTXt" or (kind == b"iTXt" and content.startswith(b"\1"))
    text = content[2:].split(b"\0", 2)[-1] if kind == b"iTXt" else content[is_packed:]
    return zlib.decompressobj().decompress(text, _MOST_PNG_TEXT) if is_packed else text


def webp_pieces(source: Source) -> Pieces:
    """Metadata needs the extended header, so that comes and goes with it."""
    offset, others = 12, {}
    end = 8 + int.from_bytes(source.at(4, 4), "little")
    while offset < end and len(head := source.at(offset, 8)) == 8:
        kind, size = struct.unpack("<4sI", head)
        if kind in _WEBP_PIXELS:
            yield head
            yield from source.span(offset + 8, size)
        else:
            others[kind] = source.at(offset + 8, size)
        offset += 8 + size + size % 2
    yield others[b"VP8X"][4:] if b"ANIM" in others else b""  # the canvas
    yield orientation(others.get(b"EXIF", b""), others.get(b"XMP ", b""))


def gif_pieces(source: Source) -> Pieces:
    yield (screen := source.at(6, 7 + _palette_bytes(source.at(10, 1)[0])))
    offset = 6 + len(screen)
    while (kind := source.at(offset, 1)) not in (b";", b""):
        if kind not in (_GIF_FRAME, _GIF_EXTENSION):  # padding, which decoders pass over
            offset += 1
            continue
        end = offset + (11 + _palette_bytes(source.at(offset + 9, 1)[0]) if kind == _GIF_FRAME else 2)
        while size := int.from_bytes(source.at(end, 1)):
            end += 1 + size
        if kind == _GIF_FRAME or source.at(offset + 1, 1) == _GIF_FRAME_CONTROL:
            yield from source.span(offset, end - offset)
        offset = end + 1


def _palette_bytes(flags: int) -> int:
    return 3 << (flags & 7) + 1 if flags & 0x80 else 0


def netpbm_pieces(source: Source) -> Pieces:
    head, offset = source.at(0, BLOCK_BYTES), 2
    yield head[:2]
    for _ in range(2 if head[:2] in (b"P1", b"P4") else 3):
        if not (number := _NETPBM_NUMBER.match(head, offset)):
            raise ValueError("its header is broken")
        yield number[1] + b" "
        offset = number.end()
    yield from source.span(offset + 1, source.size)
