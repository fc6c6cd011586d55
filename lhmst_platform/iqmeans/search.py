"""Nearest centres from short lists, in 8-bit arithmetic.

A group of points and its list of centres are taken relative to an origin near them, and each vector is rounded on
a scale of its own. So the error is about a hundredth of the distances at hand, whatever the range of the data.
The inner loop is LLVM vector code: AVX-512 or AVX2 where there is any, and the same integers on any processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from lhmst_platform.iqmeans.vectorised import add_in_any_order, larger, prefetch_row
from lhmst_platform.numerics.kernels import intrinsic, kernel, subkernel

_TILE = 16  # points that are compared at once...
_LONGEST_STRIDE = 8  # ...with up to this many centres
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
    nearest, scores = np.empty(len(rows), np.int32), np.empty(len(rows), points.dtype)
    scratch = _scratch(points, _TILE, shortlists.shape[1])
    _search(points, rows, offsets, origins, centres, shortlists, factors, scratch, nearest, scores)
    return nearest, scores


def search_all(points: np.ndarray, rows: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `rows`, about the nearest of all the centres, and its squared distance."""
    everything = np.arange(len(centres), dtype=np.int32)[None]
    origin = centres.mean(axis=0, keepdims=True)
    factors = np.ones(everything.shape, np.float32)
    return search_groups(points, rows, np.array([0, len(rows)]), origin, centres, everything, factors)


def settle(
    points: np.ndarray, weights: np.ndarray, rows: np.ndarray, centres: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Lloyd's steps on `rows`, which are read and rounded only once. An empty cluster keeps its centre.

    It gives the new centres, and about the nearest of them to each row.
    """
    centres, nearest = centres.copy(), np.empty(len(rows), np.int32)
    origin, everything = centres.mean(axis=0), np.arange(len(centres), dtype=np.int32)
    scratch, totals = _scratch(points, len(rows), len(centres)), (np.empty_like(centres), np.empty(len(centres)))
    shares = weights[rows] / weights[rows].sum()
    _settle(points, shares, rows, origin, centres, everything, steps, scratch, *totals, nearest)
    return centres, nearest


def _scratch(points: np.ndarray, held: int, listed: int) -> tuple[np.ndarray, ...]:
    """Room for so many rounded points and centres."""
    real, quads, tiles = points.dtype, -(-points.shape[1] // 4), -(-held // _TILE)
    listed = -(-listed // _LONGEST_STRIDE) * _LONGEST_STRIDE
    point_codes, centre_facts = np.zeros((tiles, _TILE, 4 * quads), np.int8), np.zeros((4, listed), real)
    centre_facts[_NORM], centre_facts[_FACTOR] = np.inf, 1  # the padding at the end of a list never wins
    return (
        np.empty(points.shape[1], real),
        point_codes,
        point_codes.view(np.int32),
        np.zeros((tiles, 4, _TILE), real),
        np.empty((quads, _TILE), np.int32),
        np.zeros((listed, 4 * quads), np.int8),
        centre_facts,
        np.empty(_TILE, np.int32),
        np.empty(_TILE, real),
    )


@kernel
def _settle(
    points: np.ndarray,
    shares: np.ndarray,
    rows: np.ndarray,
    origin: np.ndarray,
    centres: np.ndarray,
    everything: np.ndarray,
    steps: int,
    scratch: tuple[np.ndarray, ...],
    sums: np.ndarray,
    masses: np.ndarray,
    nearest: np.ndarray,
) -> None:
    residual, point_codes, point_quads, point_facts, tile, centre_codes, centre_facts, winners, least = scratch
    for step in range(steps + 1):
        _round(centres, everything, len(centres), origin, residual, centre_codes, centre_facts)
        for centre in range(len(centres)):
            masses[centre] = 0
            for axis in range(len(origin)):
                sums[centre, axis] = 0
        for number, start in enumerate(range(0, len(rows), _TILE)):
            count, codes, facts = min(_TILE, len(rows) - start), point_codes[number], point_facts[number]
            if step == 0:
                _round(points, rows[start:], count, origin, residual, codes, facts)
            _interleave(point_quads[number], tile)
            _scan(tile, facts, centre_codes, centre_facts, winners, least)
            for lane in range(count):
                nearest[start + lane] = winners[lane]
            for lane in range(count if step < steps else 0):
                winner, factor = winners[lane], sums.dtype.type(shares[start + lane] * facts[_SCALE, lane])
                masses[winner] += shares[start + lane]
                for axis in range(len(origin)):
                    sums[winner, axis] += factor * sums.dtype.type(codes[lane, axis])
        for centre in range(len(centres)):
            for axis in range(len(origin) if masses[centre] else 0):
                centres[centre, axis] = origin[axis] + sums[centre, axis] / masses[centre]


@subkernel
def _interleave(quads: np.ndarray, tile: np.ndarray) -> None:
    for quad in range(len(tile)):
        for lane in range(_TILE):
            tile[quad, lane] = quads[lane, quad] ^ 0x80808080  # adds 128 to each byte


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
    codes, quads, facts = point_codes[0], point_quads[0], point_facts[0]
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
            _round(points, rows[start:], count, origin, residual, codes, facts)
            _interleave(quads, tile)
            _scan(tile, facts, centre_codes, centre_facts, winners, least)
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
_PAIR_PRODUCTS = {"+avx512bw": (16, "llvm.x86.avx512.pmaddubs.w.512"), "+avx2": (8, "llvm.x86.avx2.pmadd.ub.sw")}


class _Emitter:
    """Writes the vector instructions of `_scan`."""

    def __init__(self, context: Any, builder: ir.IRBuilder, real: ir.Type) -> None:
        features = context.codegen().magic_tuple()[2].split(",")
        # A lane holds four coordinates of one point.
        ways = [way for name, way in _PAIR_PRODUCTS.items() if name in features]
        self.lanes, self.pmaddubsw = ways[0] if ways else (8, "")
        self.registers = range(0, _TILE, self.lanes)
        self.stride = _LONGEST_STRIDE // len(self.registers)
        self.builder, self.real, self.reals = builder, real, ir.VectorType(real, self.lanes)
        self.bytes, self.shorts = ir.VectorType(ir.IntType(8), 4 * self.lanes), ir.VectorType(_I16, 2 * self.lanes)
        self.ints = ir.VectorType(_I32, self.lanes)

    def address(self, array: Any, kind: ir.Type, row: Any, column: Any) -> ir.Value:
        """Where a `kind` starts in a two-dimensional array."""
        build = self.builder
        row, column = (cgutils.intp_t(index) if isinstance(index, int) else index for index in (row, column))
        offset = build.add(build.mul(row, build.extract_value(array.strides, 0)), build.mul(column, array.itemsize))
        return cgutils.pointer_add(build, array.data, offset, kind.as_pointer())

    def load(self, array: Any, kind: ir.Type, row: Any, column: Any) -> ir.Value:
        return self.builder.load(self.address(array, kind, row, column), align=4)

    def spread(self, scalar: ir.Value) -> ir.Value:
        vector = self.builder.insert_element(ir.VectorType(scalar.type, self.lanes)(ir.Undefined), scalar, _I32(0))
        return self.builder.shuffle_vector(vector, vector, self.ints(None))

    def pair_products(self, unsigned: ir.Value, signed: ir.Value) -> ir.Value:
        """Multiply bytes, and add each two neighbouring products into 16 bits."""
        build = self.builder
        if self.pmaddubsw:
            signature = ir.FunctionType(self.shorts, [self.bytes, self.bytes])
            pmaddubsw = cgutils.get_or_insert_function(build.module, signature, self.pmaddubsw)
            return build.call(pmaddubsw, [build.bitcast(unsigned, self.bytes), build.bitcast(signed, self.bytes)])
        unsigned, signed, byte = (
            build.bitcast(unsigned, self.shorts),
            build.bitcast(signed, self.shorts),
            self.shorts(8),
        )
        low = build.mul(build.and_(unsigned, self.shorts(255)), build.ashr(build.shl(signed, byte), byte))
        return build.add(low, build.mul(build.lshr(unsigned, byte), build.ashr(signed, byte)))

    def dot_products(self, tile: Any, codes: Any, facts: Any, centres: list[ir.Value]) -> list[list[ir.Value]]:
        """For each centre, its products with each register of points. The sums may wrap around on the way."""
        build = self.builder
        sums = [[cgutils.alloca_once_value(build, self.shorts(None)) for _ in self.registers] for _ in centres]
        with cgutils.for_range(build, build.extract_value(tile.shape, 0)) as quad:
            points = [self.load(tile, self.ints, quad.index, lane) for lane in self.registers]
            for centre, totals in zip(centres, sums, strict=True):
                coordinates = self.spread(self.load(codes, _I32, centre, build.mul(quad.index, quad.index.type(4))))
                for register, total in zip(points, totals, strict=True):
                    build.store(build.add(build.load(total), self.pair_products(register, coordinates)), total)
        products: list[list[ir.Value]] = []
        for centre, totals in zip(centres, sums, strict=True):
            excess = build.shl(self.spread(build.fptosi(self.load(facts, self.real, _SUM, centre), _I32)), self.ints(7))
            products.append([])
            for total in totals:
                halves = build.bitcast(build.load(total), self.ints)
                wrapped = build.sub(build.add(halves, build.lshr(halves, self.ints(16))), excess)
                products[-1].append(
                    build.sitofp(build.ashr(build.shl(wrapped, self.ints(16)), self.ints(16)), self.reals)
                )
        return products


def _emit_scan(context: Any, build: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    emit = _Emitter(context, build, context.get_value_type(signature.args[1].dtype))
    tile, point_facts, codes, facts, winners, least = (
        context.make_array(kind)(context, build, value) for kind, value in zip(signature.args, arguments, strict=True)
    )
    lanes, index = emit.registers, cgutils.intp_t
    best_places = [cgutils.alloca_once_value(build, emit.ints(None)) for _ in lanes]
    best_scores = [cgutils.alloca_once_value(build, emit.reals(float("inf"))) for _ in lanes]
    with cgutils.for_range_slice(build, index(0), build.extract_value(codes.shape, 0), index(emit.stride)) as (
        first,
        _,
    ):
        centres = [build.add(first, index(step)) for step in range(emit.stride)]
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
        build.store(build.load(best_place), emit.address(winners, emit.ints, 0, lane), align=4)
        build.store(build.load(best_score), emit.address(least, emit.reals, 0, lane), align=4)
    return context.get_dummy_value()


@intrinsic
def _scan(typing: Any, tile: Any, point_facts: Any, codes: Any, facts: Any, winners: Any, least: Any) -> Any:
    """Write the place and the score of the best listed centre, for each point of the tile."""
    return types.void(tile, point_facts, codes, facts, winners, least), _emit_scan
