"""Tentative matches between the features of two images, by comparing every descriptor with all of its kind."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from lhmst_platform.numerics.kernels import intrinsic, kernel
from lhmst_platform.vision.features import DESCRIPTOR_BYTES, DIMENSIONS, TOP_LEVEL

_ROWS, _COLUMNS = 4, 32  # the block of products that fits the vector registers
_FAR = TOP_LEVEL**2 * DIMENSIONS  # no squared distance is larger


class Correspondences(NamedTuple):
    """For each feature of b. Distances are squared, in levels of the stored descriptors."""

    nearest: np.ndarray  # the row of a's nearest feature
    distance: np.ndarray
    second_distance: np.ndarray
    mutual: np.ndarray  # whether no other feature of b is nearer to that feature of a


def correspond(a: np.ndarray, kinds_a: np.ndarray, b: np.ndarray, kinds_b: np.ndarray) -> Correspondences:
    """`a` and `b` are stored descriptors, and `kinds_*` the rows at which each kind begins. All of it is exact."""
    found, nearest_of_a = np.full((3, len(b) + _COLUMNS), _FAR, np.int16), np.full(len(a), -1, np.int16)
    found[0] = 0
    _nearest(
        a.reshape(-1),
        kinds_a,
        b.reshape(-1),
        kinds_b,
        np.zeros(_ROWS * DESCRIPTOR_BYTES, np.uint32),
        np.empty((len(b) + _COLUMNS) * DESCRIPTOR_BYTES, np.uint16),
        np.empty((_ROWS + 1, len(b) + _COLUMNS), np.int16),
        found,
        nearest_of_a,
    )
    nearest, distance, second_distance = found[:, : len(b)]
    return Correspondences(nearest, distance, second_distance, nearest_of_a[nearest] == distance)


def _vector_unit(context: Any) -> tuple[int, str | None]:
    """The 16-bit lanes of the processor's widest registers, and the instruction for `_multiply_pairs` if it has one."""
    features = context.codegen().magic_tuple()[2]
    if "+avx512bw" in features:
        return 32, "llvm.x86.avx512.pmaddubs.w.512"
    return 16, "llvm.x86.avx2.pmadd.ub.sw" if "+avx2" in features else None


def _multiply_pairs(builder: ir.IRBuilder, name: str | None, left: ir.Value, right: ir.Value) -> ir.Value:
    """Each 16-bit lane holds two bytes. Multiply them byte by byte, and add the two products."""
    lanes = left.type
    if name:
        octets = ir.VectorType(ir.IntType(8), 2 * lanes.count)
        instruction = builder.module.declare_intrinsic(name, fnty=ir.FunctionType(lanes, [octets, octets]))
        return builder.call(instruction, [builder.bitcast(left, octets), builder.bitcast(right, octets)])
    low, eight = lanes([255] * lanes.count), lanes([8] * lanes.count)
    return builder.add(
        builder.mul(builder.and_(left, low), builder.and_(right, low)),
        builder.mul(builder.lshr(left, eight), builder.lshr(right, eight)),
    )


@intrinsic
def _dot_block(typing_context: Any, rows: Any, tiles: Any, out: Any, first: Any) -> Any:
    """The dot products of _ROWS rows with the _COLUMNS columns from `first` on. LLVM finds nothing as fast alone."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        rows, tiles, out = (context.make_array(signature.args[i])(context, builder, arguments[i]) for i in range(3))
        first, index = arguments[3], arguments[3].type
        width, name = _vector_unit(context)
        lanes, words = ir.VectorType(ir.IntType(16), width), ir.VectorType(ir.IntType(32), width // 2)

        def vector_at(array: Any, base: ir.Value, offset: int) -> ir.Value:
            return builder.bitcast(builder.gep(array.data, [builder.add(base, index(offset))]), lanes.as_pointer())

        tile = builder.mul(first, index(DESCRIPTOR_BYTES))
        sums = {(row, column): lanes(None) for row in range(_ROWS) for column in range(0, _COLUMNS, width)}
        for byte in range(DESCRIPTOR_BYTES):
            for row, column in sums:
                word = builder.load(builder.gep(rows.data, [index(row * DESCRIPTOR_BYTES + byte)]))
                alone = builder.insert_element(words(None), word, index(0))
                repeated = builder.bitcast(builder.shuffle_vector(alone, alone, words(None)), lanes)
                columns = builder.load(vector_at(tiles, tile, byte * _COLUMNS + column), align=2, typ=lanes)
                sums[row, column] = builder.add(sums[row, column], _multiply_pairs(builder, name, repeated, columns))
        for (row, column), products in sums.items():
            start = builder.add(builder.mul(builder.extract_value(out.shape, 1), index(row)), first)
            builder.store(products, vector_at(out, start, column), align=2)

    return types.void(rows, tiles, out, types.intp), generate


@kernel
def _nearest(
    a: np.ndarray,
    kinds_a: np.ndarray,
    b: np.ndarray,
    kinds_b: np.ndarray,
    rows: np.ndarray,
    tiles: np.ndarray,
    dots: np.ndarray,
    found: np.ndarray,
    nearest_of_a: np.ndarray,
) -> None:
    norms = dots[_ROWS]
    for kind in range(len(kinds_a) - 1):
        start, count = kinds_b[kind], kinds_b[kind + 1] - kinds_b[kind]
        nearest, best, second = found[0, start:], found[1, start:], found[2, start:]
        for column in range(count):
            source, tile = (
                b[(start + column) * DESCRIPTOR_BYTES :],
                tiles[column // _COLUMNS * _COLUMNS * DESCRIPTOR_BYTES + column % _COLUMNS :],
            )
            norm = 0
            for byte in range(DESCRIPTOR_BYTES):
                low, high = source[byte] & TOP_LEVEL, source[byte] >> 4
                tile[byte * _COLUMNS] = low | high << 8
                norm += low * low + high * high
            norms[column] = norm
        for first in range(kinds_a[kind], kinds_a[kind + 1], _ROWS):
            block, source = min(_ROWS, kinds_a[kind + 1] - first), a[first * DESCRIPTOR_BYTES :]
            for byte in range(block * DESCRIPTOR_BYTES):
                rows[byte] = (source[byte] & TOP_LEVEL | source[byte] >> 4 << 8) * 0x10001
            for column in range(0, count, _COLUMNS):
                _dot_block(rows, tiles, dots, column)
            for row in range(block):
                norm, own, products = 0, source[row * DESCRIPTOR_BYTES :], dots[row]
                for byte in range(DESCRIPTOR_BYTES):
                    norm += (own[byte] & TOP_LEVEL) ** 2 + (own[byte] >> 4) ** 2
                least = np.int16(_FAR - 1)
                for column in range(count):
                    distance = np.int16(norm + norms[column] - 2 * products[column])
                    least = min(least, distance)
                    so_far, held = best[column], nearest[column]
                    nearest[column] = np.int16(first + row) if distance < so_far else held
                    second[column] = min(second[column], max(distance, so_far))
                    best[column] = min(distance, so_far)
                nearest_of_a[first + row] = least
