"""The mean of each 8 × 8 block of a JPEG, which is the picture at an eighth of its size.

A block's mean is its first coefficient. libjpeg decodes the other 63 one by one only to drop them, and that is nearly
all the time that a large photo costs. Here a table look-up steps over several at once. The format is ITU-T T.81.
"""

from functools import lru_cache

import numpy as np

from lhmst_platform.numerics.kernels import kernel, subkernel
from lhmst_platform.vision.jpeg_header import Baseline

# A step through a block is a uint16: the bits that it uses in the low byte, and above them the coefficients it passes.
_END_OF_BLOCK = 128
_INVALID = 255
_STRIDE_BITS = 12  # the strides of a component then fit the first-level cache
_PADDING = 512  # bytes; more than any block can use, so the kernel checks its position only between blocks


def block_means(content: bytes, jpeg: Baseline) -> np.ndarray | None:
    """YCbCr, uint8 [rows, columns, 3]. None unless the blocks use up the data exactly, as in a sound file."""
    data = np.zeros(len(content) + _PADDING, np.uint8)
    length = _unstuff(np.frombuffer(content, np.uint8)[jpeg.data_start :], data)
    across, down = jpeg.luma_blocks
    rows, columns = -(-jpeg.height // (8 * down)), -(-jpeg.width // (8 * across))
    components = np.array([0] * (across * down) + [1, 2])
    first_codes = np.stack([_codes(table) for table in jpeg.dc_tables])
    steps, strides = map(np.stack, zip(*map(_steps_and_strides, jpeg.ac_tables), strict=True))
    means = np.empty((rows * columns, len(components)), np.int32)
    interval = jpeg.restart_interval or len(means)
    if length < 0 or _read_means(data, length, components, interval, first_codes, steps, strides, means) != length:
        return None

    means *= np.array(jpeg.dc_quantisers, np.int32)[components]
    levels = ((means + (128 * 8 + 4)) >> 3).clip(0, 255).astype(np.uint8).reshape(rows, columns, -1)
    picture = np.empty((rows, down, columns, across, 3), np.uint8)
    for block in range(across * down):
        for channel, source in enumerate((block, -2, -1)):
            picture[:, block // across, :, block % across, channel] = levels[..., source]
    return picture.reshape(rows * down, columns * across, 3)[: -(-jpeg.height // 8), : -(-jpeg.width // 8)]


@lru_cache(maxsize=16)
def _codes(table: bytes) -> np.ndarray:
    """For each 16 bits, the symbol whose code they start with, above that code's length; 0 where there is no code."""
    lengths = np.repeat(np.arange(1, 17), list(table[:16]))
    known = np.repeat(np.array(list(table[16:]), np.int64) << 8 | lengths, 1 << (16 - lengths))[: 1 << 16]
    return np.pad(known, (0, (1 << 16) - len(known))).astype(np.uint16)


@lru_cache(maxsize=16)
def _steps_and_strides(table: bytes) -> tuple[np.ndarray, np.ndarray]:
    """For each 16 bits, the step over one coefficient. For each _STRIDE_BITS, that over all whose codes they hold."""
    codes = _codes(table)
    length, value_bits, zeros = codes & 255, codes >> 8 & 15, codes >> 12
    passed = np.where((value_bits > 0) | (zeros == 15), zeros + 1, _END_OF_BLOCK)
    steps = np.where(length > 0, passed << 8 | (length + value_bits), _INVALID << 8).astype(np.uint16)

    windows = np.arange(1 << _STRIDE_BITS) << (16 - _STRIDE_BITS)
    strides = np.zeros_like(windows)
    for _ in range(_STRIDE_BITS):
        used, rest = strides & 255, windows << (strides & 255) & 0xFFFF
        fits = (length[rest] > 0) & (used + length[rest] <= _STRIDE_BITS) & (strides >> 8 < 64)
        strides += fits * steps[rest]
    return steps, np.where(strides > 0, strides, _INVALID << 8).astype(np.uint16)


@kernel
def _unstuff(stuffed: np.ndarray, data: np.ndarray) -> int:
    """Copy the coded bytes without their escapes and restart markers. Gives their count, or -1 if they are cut off."""
    source = length = np.uint64(0)
    one, end = np.uint64(1), np.uint64(len(stuffed))
    while source + one < end:
        byte = stuffed[source]
        data[length] = byte
        source += one
        if byte == 0xFF:
            marker = stuffed[source]
            source += one
            if 0xD0 <= marker <= 0xD7:
                continue
            if marker != 0:
                return np.int64(length) if marker == 0xD9 else -1  # type: ignore[return-value]
        length += one
    return -1


@subkernel
def _bits_at(data: np.ndarray, position: np.uint64) -> np.uint64:
    """At least 57 bits, from the top down. With unsigned indices, LLVM makes this one load."""
    start, bits = position >> np.uint64(3), np.uint64(0)
    for offset in range(8):
        bits = bits << np.uint64(8) | np.uint64(data[start + np.uint64(offset)])
    return bits << (position & np.uint64(7))


@kernel
def _read_means(
    data: np.ndarray,
    length: int,
    components: np.ndarray,
    interval: int,
    first_codes: np.ndarray,
    steps: np.ndarray,
    strides: np.ndarray,
    means: np.ndarray,
) -> int:
    """Fill `means` [coded units, blocks in a unit]. Gives the bytes that were used, or -1 at a fault."""
    position = np.uint64(0)
    for unit in range(len(means)):
        restarts = unit % interval == 0
        if restarts:
            position = (position + np.uint64(7)) >> np.uint64(3) << np.uint64(3)
        for block in range(len(components)):
            component, bits = components[block], _bits_at(data, position)
            code = first_codes[component, bits >> np.uint64(48)]
            code_bits, value_bits = np.int64(code & 255), np.int64(code >> 8)
            if code == 0 or value_bits > 11 or np.int64(position) > 8 * length:
                return -1
            value = np.int64(bits >> np.uint64(32)) >> (32 - code_bits - value_bits) & ((1 << value_bits) - 1)
            difference = value if 2 * value >= 1 << value_bits else value + 1 - (1 << value_bits)
            if component == 0 and block > 0:
                difference += means[unit, block - 1]
            elif not restarts:
                difference += means[unit - 1, block if component else len(components) - 3]
            means[unit, block] = difference

            used, coefficient = np.uint64(code_bits + value_bits), 1
            while coefficient < 64:
                # Loading from before the last step, and shifting, keeps the load out of the chain of dependencies.
                bits = _bits_at(data, position) << used
                position += used
                step = strides[component, bits >> np.uint64(64 - _STRIDE_BITS)]
                if coefficient + (step >> 8) % _END_OF_BLOCK > 63:  # the block may end within the stride
                    step = steps[component, bits >> np.uint64(48)]
                used = np.uint64(step & 255)
                coefficient += step >> 8
            position += used
            if coefficient > _INVALID:
                return -1
    return (np.int64(position) + 7) // 8  # type: ignore[return-value]
