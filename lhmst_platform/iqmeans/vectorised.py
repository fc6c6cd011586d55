"""Instructions that kernels cannot spell, and that let LLVM turn their plain loops into vector code.

numba's cache does not notice an edit here: clear the `__pycache__` of this folder after one.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from lhmst_platform.numerics.kernels import intrinsic

_CACHE_LINE = 64


@intrinsic
def add_in_any_order(typing: Any, total: Any, term: Any) -> Any:
    def emit(context: Any, build: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return build.fadd(*arguments, flags=["reassoc", "nsz"])

    return total(total, total), emit


@intrinsic
def larger(typing: Any, first: Any, second: Any) -> Any:
    """`max` of two numbers that are not NaN."""

    def emit(context: Any, build: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        kind = arguments[0].type
        name = f"llvm.maxnum.f{first.bitwidth}"
        maximum = cgutils.get_or_insert_function(build.module, ir.FunctionType(kind, [kind] * 2), name)
        return build.call(maximum, arguments, fastmath=["nnan", "nsz"])

    return first(first, first), emit


@intrinsic
def prefetch_row(typing: Any, matrix: Any, row: Any) -> Any:
    """Ask memory for a row that will be read soon."""

    def emit(context: Any, build: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        array = context.make_array(signature.args[0])(context, build, arguments[0])
        size = build.extract_value(array.strides, 0)
        start = build.mul(arguments[1], size)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] + [cgutils.int32_t] * 3)
        prefetch = cgutils.get_or_insert_function(build.module, kind, "llvm.prefetch.p0")
        for_reading, into_all_caches, as_data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        with cgutils.for_range_slice(build, start, build.add(start, size), size.type(_CACHE_LINE)) as (offset, _):
            address = cgutils.pointer_add(build, array.data, offset, cgutils.voidptr_t)
            build.call(prefetch, [address, for_reading, into_all_caches, as_data])
        return context.get_dummy_value()

    return types.void(matrix, types.intp), emit
