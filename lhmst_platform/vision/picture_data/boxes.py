"""The formats that are nested boxes (ISO/IEC 14496-12): HEIF, AVIF, JPEG 2000 and Canon's CR3."""

import struct
from collections.abc import Iterator
from io import BytesIO
from typing import NamedTuple

from lhmst_platform.vision.picture_data.source import Pieces, Source
from lhmst_platform.vision.picture_data.tiff import orientation

_EXIF, _XMP = b"Exif", b"mime"
_METADATA_ITEMS = _EXIF, _XMP, b"uri "
# The codec's set-up, the size, the crop, the turn, the mirror, and the meaning of an extra plane.
_CODING_PROPERTIES = b"hvcC", b"av1C", b"ispe", b"clap", b"irot", b"imir", b"auxC"
_SAMPLE_SIZES = b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsz"
_JPEG2000_TILE, _JPEG2000_COMMENT = 0xFF90, 0xFF64


class _Box(NamedTuple):
    kind: bytes
    start: int  # of its content
    size: int


class _Item(NamedTuple):
    kind: bytes
    extents: list[tuple[int, int]]
    properties: list[bytes]  # each with its kind in front


class _Fields(BytesIO):
    """The content of a box that starts with its version and flags."""

    def __init__(self, source: Source, box: _Box) -> None:
        super().__init__(source.at(box.start, box.size))
        self.version, self.flags = self.take(1), self.take(3)

    def take(self, size: int) -> int:
        if len(content := self.read(size)) < size:
            raise ValueError("a box is cut off")
        return int.from_bytes(content)


def heif_pieces(source: Source) -> Pieces:
    """Only the item's own properties turn a HEIF image."""
    yield from _item_pieces(source, _items(source))


def avif_pieces(source: Source) -> Pieces:
    items = _items(source)
    yield from _item_pieces(source, items)
    if not any(found[:4] in (b"irot", b"imir") for item in items for found in item.properties):
        # Pillow then follows XMP, unless EXIF speaks, which it overrules.
        content = {
            item.kind: b"".join(source.at(*extent) for extent in item.extents)
            for item in items
            if item.kind in (_EXIF, _XMP)
        }
        exif = content.get(_EXIF, b"")
        exif = exif[4 + int.from_bytes(exif[:4]) :]
        if (turn := orientation(exif, content.get(_XMP, b""))) != orientation(exif, b""):
            yield turn


def jpeg2000_pieces(source: Source) -> Pieces:
    start, end = 0, source.size
    if source.at(4, 4) == b"jP  ":
        top = {box.kind: box for box in _boxes(source, 0, source.size)}
        for box in _boxes(source, *top[b"jp2h"][1:]):
            yield b"" if box.kind == b"res " else source.at(box.start, box.size)
        start, end = top[b"jp2c"].start, top[b"jp2c"].start + top[b"jp2c"].size
    offset = start + 2
    while (segment := struct.unpack(">HH", source.at(offset, 4)))[0] != _JPEG2000_TILE:
        yield b"" if segment[0] == _JPEG2000_COMMENT else source.at(offset, 2 + segment[1])
        offset += 2 + segment[1]
    yield from source.span(offset, end - offset)


def cr3_pieces(source: Source) -> Pieces:
    for box in _boxes(source, 0, source.size):
        if box.kind == b"moov":
            yield orientation(source.at(box.start, box.size).partition(b"CMT1")[2], b"")
        elif box.kind == b"mdat":
            yield from source.span(box.start, box.size)


def _item_pieces(source: Source, items: list[_Item]) -> Pieces:
    for item in items:
        if item.kind not in _METADATA_ITEMS:
            yield item.kind + b"".join(item.properties)
            for extent in item.extents:
                yield from source.span(*extent)
    level = [_Box(b"", 0, source.size)]
    for kind in _SAMPLE_SIZES:  # these tell apart two sequences that begin alike
        level = [box for outer in level for box in _boxes(source, outer.start, outer.size) if box.kind == kind]
    yield from (source.at(box.start, box.size) for box in level)


def _boxes(source: Source, start: int, size: int) -> Iterator[_Box]:
    end = min(start + size, source.size)
    while start + 8 <= end:
        size, kind, header = *struct.unpack(">I4s", source.at(start, 8)), 8
        if size == 1:
            size, header = int.from_bytes(source.at(start + 8, 8)), 16
        if (size := size or end - start) < header:
            raise ValueError("a box is smaller than its header")
        yield _Box(kind, start + header, size - header)
        start += size


def _items(source: Source) -> list[_Item]:
    """The primary one first."""
    meta = {box.kind: box for box in _boxes(source, 0, source.size)}[b"meta"]
    boxes = {box.kind: box for box in _boxes(source, meta.start + 4, meta.size - 4)}
    header = 8 if _Fields(source, boxes[b"iinf"]).version else 6
    kinds = {}
    for box in _boxes(source, boxes[b"iinf"].start + header, boxes[b"iinf"].size - header):
        entry = _Fields(source, box)
        item_id, _ = entry.take(4 if entry.version > 2 else 2), entry.take(2)
        kinds[item_id] = entry.read(4)
    extents, properties = _extents(source, boxes), _properties(source, boxes[b"iprp"])
    primary = int.from_bytes(_Fields(source, boxes[b"pitm"]).read())
    order = sorted(kinds, key=lambda item_id: (item_id != primary, item_id))
    return [_Item(kinds[item_id], extents.get(item_id, []), properties.get(item_id, [])) for item_id in order]


def _extents(source: Source, boxes: dict[bytes, _Box]) -> dict[int, list[tuple[int, int]]]:
    fields = _Fields(source, boxes[b"iloc"])
    (offset_size, length_size), (base_size, index_size) = divmod(fields.take(1), 16), divmod(fields.take(1), 16)
    if not length_size:
        raise ValueError("its items have no stated lengths")
    id_size = 4 if fields.version > 1 else 2
    extents: dict[int, list[tuple[int, int]]] = {}
    for _ in range(fields.take(id_size)):
        item_id, is_inline = fields.take(id_size), fields.version and fields.take(2) & 15
        fields.take(2)
        base = fields.take(base_size) + (boxes[b"idat"].start if is_inline else 0)
        extents[item_id] = found = []
        for _ in range(fields.take(2)):
            fields.take(index_size if fields.version else 0)
            found.append((base + fields.take(offset_size), fields.take(length_size)))
    return extents


def _properties(source: Source, container: _Box) -> dict[int, list[bytes]]:
    boxes = {box.kind: box for box in _boxes(source, container.start, container.size)}
    listed = [box.kind + source.at(box.start, box.size) for box in _boxes(source, *boxes[b"ipco"][1:])]
    fields, properties = _Fields(source, boxes[b"ipma"]), {}
    for _ in range(fields.take(4)):
        item_id = fields.take(4 if fields.version else 2)
        places = [fields.take(2) & 0x7FFF if fields.flags & 1 else fields.take(1) & 0x7F for _ in range(fields.take(1))]
        found = (listed[place - 1] for place in places if place)
        properties[item_id] = [one for one in found if one[:4] in _CODING_PROPERTIES and one != b"irot\0"]
    return properties
