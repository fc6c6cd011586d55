"""JPEG (ITU-T T.81), as far as its first end marker. What follows that is previews, depth maps, video or tags."""

from collections.abc import Generator, Iterator

import numpy as np

from lhmst_platform.vision.picture_data.source import BLOCK_BYTES, Pieces, Source
from lhmst_platform.vision.picture_data.tiff import orientation

_HUFFMAN_TABLES, _END, _SCAN, _QUANTISATION_TABLES, _APP1, _ADOBE = 0xC4, 0xD9, 0xDA, 0xDB, 0xE1, 0xEE
_FIRST_APPLICATION_MARKER = 0xE0
_XMP = b"http://ns.adobe.com/xap/1.0/\0"

# After 0xFF, any byte makes a marker but stuffing, a restart and more 0xFF.
_IS_MARKER = np.ones(256, bool)
_IS_MARKER[[0, *range(0xD0, 0xD8), 0xFF]] = False


def pieces(source: Source, start: int = 0) -> Pieces:
    """Some editors split, join or reorder the tables, so those are put in one order before each scan."""
    offset, exif, xmp = start + 2, b"", b""
    tables: dict[tuple[int, int], bytes] = {}
    while len(head := source.at(offset, 4)) == 4 and head[:2] != bytes([0xFF, _END]):
        if head[0] != 0xFF or not _IS_MARKER[head[1]]:  # padding, which decoders pass over
            offset += 1
            continue
        marker, content = head[1], source.at(offset + 4, int.from_bytes(head[2:]) - 2)
        offset += 4 + len(content)
        if marker == _SCAN:
            yield from (bytes(key) + tables[key] for key in sorted(tables))
            yield content
            tables.clear()
            offset = yield from _scan(source, offset)
        elif marker in (_HUFFMAN_TABLES, _QUANTISATION_TABLES):
            tables |= {(marker, table[0]): table for table in _split(marker, content)}
        elif marker < _FIRST_APPLICATION_MARKER:
            tables[marker, 0] = content
        elif marker == _ADOBE and content.startswith(b"Adobe") and content[11:12] != b"\1":  # not the usual colours
            tables[marker, 0] = content[11:12]
        elif marker == _APP1 and not source.has_given_pixels:
            exif += content[6:] if content.startswith(b"Exif\0\0") else b""
            xmp = content if content.startswith(_XMP) else xmp
    yield orientation(exif, xmp)


def _split(marker: int, content: bytes) -> Iterator[bytes]:
    while content:
        size = 17 + sum(content[1:17]) if marker == _HUFFMAN_TABLES else 129 if content[0] >> 4 else 65
        yield content[:size]
        content = content[size:]


def _scan(source: Source, offset: int) -> Generator[bytes, None, int]:
    """The coded data, and then the offset of the marker that ends it."""
    source.has_given_pixels = True
    while len(block := source.at(offset, BLOCK_BYTES + 1)) > 1:
        values = np.frombuffer(block, np.uint8)
        escapes = np.flatnonzero(values[:-1] == 0xFF)
        if len(markers := escapes[_IS_MARKER[values[escapes + 1]]]):
            yield block[: markers[0]]
            return offset + int(markers[0])
        yield block[:-1]
        offset += len(block) - 1
    yield block
    return source.size
