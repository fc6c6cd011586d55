"""TIFF (revision 6.0, and BigTIFF), the RAW formats that are built on it, and EXIF, which is a TIFF directory."""

import re
import struct
from contextlib import suppress
from io import BytesIO

from lhmst_platform.vision.picture_data.source import Pieces, Source

_SUBFILE_TYPE, _ORIENTATION, _SUB_DIRECTORIES, _XMP, _RW2_SENSOR = 254, 274, 330, 700, 280
# The tags of offsets, with those of their sizes: strips, tiles and a JPEG preview.
_DATA = {273: 279, 324: 325, 513: 514}
# Size, depth, compression, colour model, layout, predictor, palette, alpha, sample type, JPEG tables and subsampling.
_CODING = 256, 257, 258, 259, 262, 266, 277, 278, 284, 292, 293, 317, 320, 322, 323, 338, 339, 347, 530
_INTEGERS = {1: "B", 3: "H", 4: "I", 7: "B", 8: "h", 9: "i", 13: "I", 16: "Q", 18: "Q"}  # by TIFF's type
_XMP_ORIENTATION = re.compile(rb'tiff:Orientation(?:="|>)([0-9])')


class _Directory:
    def __init__(self, source: Source, offset: int | None = None) -> None:
        self._source, head = source, source.at(0, 16)
        self._order = {b"II": "<", b"MM": ">"}[head[:2]]
        is_big = b"+" in head[2:4]
        self._word, counter = ("Q", "Q") if is_big else ("I", "H")
        start = self._unpack(self._word, 8 if is_big else 4)[0] if offset is None else offset
        (count,), entry = self._unpack(counter, start), struct.Struct(f"{self._order}HH{self._word}{4 + 4 * is_big}s")
        first = start + struct.calcsize(counter)
        self._entries = {tag: rest for tag, *rest in entry.iter_unpack(source.at(first, count * entry.size))}
        self._end = first + count * entry.size

    def following(self) -> int:
        return self._unpack(self._word, self._end)[0]

    def integers(self, tag: int) -> tuple[int, ...]:
        kind, count, value = self._entries.get(tag, (1, 0, b""))
        layout = f"{self._order}{count}{_INTEGERS[kind]}"
        if (size := struct.calcsize(layout)) > len(value):
            value = self._source.at(struct.unpack(self._order + self._word, value)[0], size)
        return struct.unpack(layout, value[:size])

    def _unpack(self, layout: str, offset: int) -> tuple[int, ...]:
        return struct.unpack(self._order + layout, self._source.at(offset, struct.calcsize(layout)))


def pieces(source: Source) -> Pieces:
    """Every page counts, so that two documents with one cover are two images. A thumbnail after the first does not."""
    first = _Directory(source)
    yield _turn(first.integers(_ORIENTATION) or _xmp_orientation(_packet_of(first)))
    if source.at(0, 4) == b"IIU\0":  # Panasonic's sensor data runs to the end of the file
        yield from source.span(first.integers(_RW2_SENSOR)[0], source.size)
        return
    for page in (first, *(_Directory(source, offset) for offset in first.integers(_SUB_DIRECTORIES))):
        yield from _page(source, page)
    page, seen = first, {0}
    while (offset := page.following()) not in seen:
        seen.add(offset)
        page = _Directory(source, offset)
        if (page.integers(273) or page.integers(324)) and page.integers(_SUBFILE_TYPE) != (1,):
            yield from _page(source, page)


def orientation(exif: bytes, xmp: bytes) -> bytes:
    """The one piece of metadata that changes the picture, read as the decoder reads it."""
    with suppress(ValueError, LookupError, struct.error):
        if found := _Directory(Source(BytesIO(re.sub(rb"^(Exif\0\0)+", b"", exif)))).integers(_ORIENTATION):
            return _turn(found)
    return _turn(_xmp_orientation(xmp))


def _page(source: Source, page: _Directory) -> Pieces:
    yield repr([page.integers(tag) for tag in _CODING]).encode()
    for offsets, sizes in _DATA.items():
        for offset, size in zip(page.integers(offsets), page.integers(sizes), strict=True):
            yield from source.span(offset, size)


def _packet_of(page: _Directory) -> bytes:
    with suppress(ValueError, LookupError, struct.error):
        return bytes(page.integers(_XMP))
    return b""


def _xmp_orientation(xmp: bytes) -> tuple[int, ...]:
    return (int(found[1]),) if (found := _XMP_ORIENTATION.search(xmp)) else ()


def _turn(values: tuple[int, ...]) -> bytes:
    return bytes([values[0] if values and 1 <= values[0] <= 8 else 1])
