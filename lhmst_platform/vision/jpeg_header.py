"""The header of the kind of JPEG that cameras write: baseline, YCbCr, and all in one scan."""

import struct
from typing import NamedTuple

_BASELINE_FRAME, _HUFFMAN_TABLES, _START_OF_SCAN, _QUANTISERS, _RESTART_INTERVAL = 0xC0, 0xC4, 0xDA, 0xDB, 0xDD
_ADOBE = 0xEE
_MOST_SEGMENTS = 1000


class Baseline(NamedTuple):
    """Lists have an entry for each of Y, Cb and Cr. A Huffman table is 16 counts of codes, and then their symbols."""

    width: int
    height: int
    luma_blocks: tuple[int, int]  # across and down, for each block of chroma
    dc_quantisers: list[int]
    dc_tables: list[bytes]
    ac_tables: list[bytes]
    restart_interval: int
    data_start: int


def read_baseline(content: bytes) -> Baseline | None:
    """None for any other kind of file, and for a damaged header."""
    try:
        return _parse(content)
    except (LookupError, ValueError, struct.error):
        return None


def _parse(content: bytes) -> Baseline | None:
    segments: dict[int, bytes] = {}
    position = 2
    for _ in range(_MOST_SEGMENTS):
        escape, marker, length = struct.unpack_from(">BBH", content, position)
        if escape != 0xFF:
            return None
        body, position = content[position + 4 : position + 2 + length], position + 2 + length
        segments[marker] = segments.get(marker, b"") + body if marker in (_HUFFMAN_TABLES, _QUANTISERS) else body
        if marker == _START_OF_SCAN:
            break
    frame, scan = segments[_BASELINE_FRAME], segments[_START_OF_SCAN]
    depth, height, width = struct.unpack_from(">BHH", frame)
    luma_sampling, *chroma_sampling = frame[7::3]
    is_ycbcr = frame[6::3] == scan[1:7:2] == b"\1\2\3" and segments.get(_ADOBE, b"\1")[-1] == 1
    is_usual_sampling = luma_sampling in (0x11, 0x12, 0x21, 0x22) and chroma_sampling == [0x11, 0x11]
    if not (depth == 8 and width and height and is_ycbcr and is_usual_sampling):
        return None
    tables, quantisers = _huffman_tables(segments[_HUFFMAN_TABLES]), _dc_quantisers(segments[_QUANTISERS])
    return Baseline(
        width,
        height,
        luma_blocks=divmod(luma_sampling, 16),
        dc_quantisers=[quantisers[number] for number in frame[8:15:3]],
        dc_tables=[tables[choice >> 4] for choice in scan[2:7:2]],
        ac_tables=[tables[16 + choice % 16] for choice in scan[2:7:2]],
        restart_interval=int.from_bytes(segments.get(_RESTART_INTERVAL, b"")),
        data_start=position,
    )


def _huffman_tables(body: bytes) -> dict[int, bytes]:
    tables = {}
    while body:
        end = 17 + sum(body[1:17])
        if end > min(len(body), 17 + 256):
            raise ValueError("a Huffman table is cut off or too long")
        tables[body[0]], body = body[1:end], body[end:]
    return tables


def _dc_quantisers(body: bytes) -> dict[int, int]:
    if any(number > 3 for number in body[::65]):
        raise ValueError("quantisers of 16 bits are not baseline")
    return dict(zip(body[::65], body[1::65], strict=True))
