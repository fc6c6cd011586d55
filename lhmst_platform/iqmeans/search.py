"""Nearest centres from short lists, in 8-bit arithmetic.

A group of points and its list of centres are taken relative to an origin near them, and each vector is rounded on
a scale of its own. So the error is about a hundredth of the distances at hand, whatever the range of the data.
The inner loop is LLVM vector code: 64 products a cycle with AVX2, and the same integers on any other processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from lhmst_platform.iqmeans.vectorised import add_in_any_order, larger, prefetch_row
from lhmst_platform.numerics.kernels import intrinsic, kernel, subkernel

_LANES = 8  # points in a vector register, with four coordinates each
_TILE = 2 * _LANES  # points that are compared at once...
_STRIDE = 4  # ...with this many centres
_LARGEST_CODE = 63  # two products of a code and a code plus 128 fit in 16 bits
_LARGEST_NORM = 181  # and so does the dot product of two vectors that are no longer than this
_SCALE, _NORM, _SUM, _FACTOR = range(4)  # the rows of a table of facts about rounded vectors
_ROWS_AHEAD = 6


def search_groups(
    points: np.ndarray,
    rows: np.ndarray,
    offsets: np.ndarray,
    origins: np.ndarray,
    centres: np.ndarray,
    shortlists: np.ndarray,
    factors: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `rows`, the centre with the least squared distance times factor, and that product.

    Group g is `rows[offsets[g]:offsets[g + 1]]`. It lies around `origins[g]`, and is compared with the centres
    `shortlists[g]` (int32), whose distances are multiplied by `factors[g]`. Ties go to the first in the list.
    """
    real = points.dtype
    quads = -(-points.shape[1] // 4)
    listed = -(-shortlists.shape[1] // _STRIDE) * _STRIDE
    nearest, scores = np.empty(len(rows), np.int32), np.empty(len(rows), real)
    point_codes, centre_codes = np.zeros((_TILE, 4 * quads), np.int8), np.zeros((listed, 4 * quads), np.int8)
    point_facts, centre_facts = np.zeros((4, _TILE), real), np.zeros((4, listed), real)
    centre_facts[_NORM], centre_facts[_FACTOR] = np.inf, 1  # the padding at the end of a list never wins
    scratch = (
        np.empty(points.shape[1], real),
        point_codes,
        point_codes.view(np.int32),
        point_facts,
        np.empty((quads, _TILE), np.int32),
        centre_codes,
        centre_facts,
        np.empty(_TILE, np.int32),
        np.empty(_TILE, real),
    )
    _search(points, rows, offsets, origins, centres, shortlists, factors, scratch, nearest, scores)
    return nearest, scores


def search_all(points: np.ndarray, rows: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `rows`, about the nearest of all the centres, and its squared distance."""
    everything = np.arange(len(centres), dtype=np.int32)[None]
    origin = centres.mean(axis=0, keepdims=True)
    factors = np.ones(everything.shape, np.float32)
    return search_groups(points, rows, np.array([0, len(rows)]), origin, centres, everything, factors)


@kernel
def _search(
    points: np.ndarray,
    rows: np.ndarray,
    offsets: np.ndarray,
    origins: np.ndarray,
    centres: np.ndarray,
    shortlists: np.ndarray,
    factors: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    nearest: np.ndarray,
    scores: np.ndarray,
) -> None:
    residual, point_codes, point_quads, point_facts, tile, centre_codes, centre_facts, winners, least = scratch
    for group in range(len(offsets) - 1):
        stop = offsets[group + 1]
        if offsets[group] == stop:
            continue
        shortlist, origin = shortlists[group], origins[group]
        _round(centres, shortlist, len(shortlist), origin, residual, centre_codes, centre_facts)
        for place in range(len(shortlist)):
            centre_facts[_FACTOR, place] = factors[group, place]
        for start in range(offsets[group], stop, _TILE):
            count = min(_TILE, stop - start)
            _round(points, rows[start:], count, origin, residual, point_codes, point_facts)
            for quad in range(len(tile)):
                for lane in range(_TILE):
                    tile[quad, lane] = point_quads[lane, quad] ^ 0x80808080  # adds 128 to each byte
            _scan(tile, point_facts, centre_codes, centre_facts, winners, least)
            for lane in range(count):
                nearest[start + lane] = shortlist[winners[lane]]
                scores[start + lane] = max(least[lane], 0)


@subkernel
def _round(
    vectors: np.ndarray,
    rows: np.ndarray,
    count: int,
    origin: np.ndarray,
    residual: np.ndarray,
    codes: np.ndarray,
    facts: np.ndarray,
) -> None:
    # Rounding lengthens a vector by at most half a unit a coordinate.
    real = residual.dtype.type
    longest, least = real(_LARGEST_NORM - len(origin) ** 0.5 / 2), np.finfo(residual.dtype).tiny
    for place in range(count):
        prefetch_row(vectors, rows[min(place + _ROWS_AHEAD, len(rows) - 1)])
        row = rows[place]
        norm = peak = real(0)
        for axis in range(len(origin)):
            value = vectors[row, axis] - origin[axis]
            residual[axis] = value
            norm = add_in_any_order(norm, value * value)
            peak = larger(peak, abs(value))
        scale = larger(larger(peak / real(_LARGEST_CODE), np.sqrt(norm) / longest), least)
        inverse = real(1) / scale
        norm = total = real(0)
        for axis in range(len(origin)):
            code = np.rint(residual[axis] * inverse)
            codes[place, axis] = np.int32(code)
            norm = add_in_any_order(norm, code * code)
            total = add_in_any_order(total, code)
        facts[_SCALE, place], facts[_NORM, place], facts[_SUM, place] = scale, norm * scale * scale, total


_I16, _I32 = ir.IntType(16), ir.IntType(32)
_BYTES, _SHORTS = ir.VectorType(ir.IntType(8), 4 * _LANES), ir.VectorType(_I16, 2 * _LANES)
_INTS = ir.VectorType(_I32, _LANES)


class _Emitter:
    """Writes the vector instructions of `_scan`."""

    def __init__(self, context: Any, builder: ir.IRBuilder, real: ir.Type) -> None:
        self.builder, self.real, self.reals = builder, real, ir.VectorType(real, _LANES)
        self.has_avx2 = "+avx2" in context.codegen().magic_tuple()[2].split(",")

    def address(self, array: Any, kind: ir.Type, row: Any, column: Any) -> ir.Value:
        """Where a `kind` starts in a two-dimensional array."""
        build = self.builder
        row, column = (cgutils.intp_t(index) if isinstance(index, int) else index for index in (row, column))
        offset = build.add(build.mul(row, build.extract_value(array.strides, 0)), build.mul(column, array.itemsize))
        return cgutils.pointer_add(build, array.data, offset, kind.as_pointer())

    def load(self, array: Any, kind: ir.Type, row: Any, column: Any) -> ir.Value:
        return self.builder.load(self.address(array, kind, row, column), align=4)

    def spread(self, scalar: ir.Value) -> ir.Value:
        vector = self.builder.insert_element(ir.VectorType(scalar.type, _LANES)(ir.Undefined), scalar, _I32(0))
        return self.builder.shuffle_vector(vector, vector, _INTS(None))

    def pair_products(self, unsigned: ir.Value, signed: ir.Value) -> ir.Value:
        """Multiply bytes, and add each two neighbouring products into 16 bits."""
        build = self.builder
        if self.has_avx2:
            signature = ir.FunctionType(_SHORTS, [_BYTES, _BYTES])
            pmaddubsw = cgutils.get_or_insert_function(build.module, signature, "llvm.x86.avx2.pmadd.ub.sw")
            return build.call(pmaddubsw, [build.bitcast(unsigned, _BYTES), build.bitcast(signed, _BYTES)])
        unsigned, signed, byte = build.bitcast(unsigned, _SHORTS), build.bitcast(signed, _SHORTS), _SHORTS(8)
        low = build.mul(build.and_(unsigned, _SHORTS(255)), build.ashr(build.shl(signed, byte), byte))
        return build.add(low, build.mul(build.lshr(unsigned, byte), build.ashr(signed, byte)))

    def dot_products(self, tile: Any, codes: Any, facts: Any, centres: list[ir.Value]) -> list[list[ir.Value]]:
        """For each centre, its products with each register of points. The sums may wrap around on the way."""
        build = self.builder
        sums = [[cgutils.alloca_once_value(build, _SHORTS(None)) for _ in range(0, _TILE, _LANES)] for _ in centres]
        with cgutils.for_range(build, build.extract_value(tile.shape, 0)) as quad:
            points = [self.load(tile, _INTS, quad.index, lane) for lane in range(0, _TILE, _LANES)]
            for centre, totals in zip(centres, sums, strict=True):
                coordinates = self.spread(self.load(codes, _I32, centre, build.mul(quad.index, quad.index.type(4))))
                for register, total in zip(points, totals, strict=True):
                    build.store(build.add(build.load(total), self.pair_products(register, coordinates)), total)
        products: list[list[ir.Value]] = []
        for centre, totals in zip(centres, sums, strict=True):
            excess = build.shl(self.spread(build.fptosi(self.load(facts, self.real, _SUM, centre), _I32)), _INTS(7))
            products.append([])
            for total in totals:
                halves = build.bitcast(build.load(total), _INTS)
                wrapped = build.sub(build.add(halves, build.lshr(halves, _INTS(16))), excess)
                products[-1].append(build.sitofp(build.ashr(build.shl(wrapped, _INTS(16)), _INTS(16)), self.reals))
        return products


def _emit_scan(context: Any, build: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    emit = _Emitter(context, build, context.get_value_type(signature.args[1].dtype))
    tile, point_facts, codes, facts, winners, least = (
        context.make_array(kind)(context, build, value) for kind, value in zip(signature.args, arguments, strict=True)
    )
    lanes, index = range(0, _TILE, _LANES), cgutils.intp_t
    best_places = [cgutils.alloca_once_value(build, _INTS(None)) for _ in lanes]
    best_scores = [cgutils.alloca_once_value(build, emit.reals(float("inf"))) for _ in lanes]
    with cgutils.for_range_slice(build, index(0), build.extract_value(codes.shape, 0), index(_STRIDE)) as (first, _):
        centres = [build.add(first, index(step)) for step in range(_STRIDE)]
        for centre, products in zip(centres, emit.dot_products(tile, codes, facts, centres), strict=True):
            scale, norm, factor = (
                emit.spread(emit.load(facts, emit.real, row, centre)) for row in (_SCALE, _NORM, _FACTOR)
            )
            place = emit.spread(build.trunc(centre, _I32))
            for lane, product, best_place, best_score in zip(lanes, products, best_places, best_scores, strict=True):
                scales = build.fmul(build.fadd(scale, scale), emit.load(point_facts, emit.reals, _SCALE, lane))
                norms = build.fadd(norm, emit.load(point_facts, emit.reals, _NORM, lane))
                score = build.fmul(factor, build.fsub(norms, build.fmul(scales, product)))
                wins = build.fcmp_ordered("<", score, build.load(best_score))
                build.store(build.select(wins, score, build.load(best_score)), best_score)
                build.store(build.select(wins, place, build.load(best_place)), best_place)
    for lane, best_place, best_score in zip(lanes, best_places, best_scores, strict=True):
        build.store(build.load(best_place), emit.address(winners, _INTS, 0, lane), align=4)
        build.store(build.load(best_score), emit.address(least, emit.reals, 0, lane), align=4)
    return context.get_dummy_value()


@intrinsic
def _scan(typing: Any, tile: Any, point_facts: Any, codes: Any, facts: Any, winners: Any, least: Any) -> Any:
    """Write the place and the score of the best listed centre, for each point of the tile."""
    return types.void(tile, point_facts, codes, facts, winners, least), _emit_scan
