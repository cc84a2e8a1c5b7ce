"""A row of floats as one value of compiled code, so that a running sum stays in the vector registers.

Numba compiles once for each type, so the rows are viewed as records whose type holds their width.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from bluke_env.kernel import Array

LANES = 16  # a row's width is a multiple of this

Vector = Any
Index = int | np.uint64

# A vector is an array of these, since LLVM breaks one of an odd length into single floats.
_PART = ir.VectorType(ir.FloatType(), LANES)
_FUSED = ("contract",)


class _VectorType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector({width})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, ir.ArrayType(_PART, kind.width // LANES))


def as_rows(matrix: Array) -> Array:
    """The same memory as a contiguous float32 matrix, for `load` and `store`."""
    return matrix.view(_row_type(matrix.shape[-1])).reshape(-1)


@functools.cache
def _row_type(width: int) -> np.dtype[Any]:
    return np.dtype([("floats", np.float32, (width,))])


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, target: Any) -> Any:
    start = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(start, [index]), target.as_pointer())


def _part_addresses(context: Any, builder: Any, rows: Any, array: Any, index: Any) -> list[Any]:
    first = _address(context, builder, rows, array, index, _PART)
    return [builder.gep(first, [index.type(part)]) for part in range(_width_of(rows) // LANES)]


def _width_of(rows: Any) -> int:
    return int(rows.dtype.size) // np.float32().itemsize


def _load(_context: Any, rows: Any, _index: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        addresses = _part_addresses(context, builder, rows, *args)
        return cgutils.pack_array(builder, [builder.load(each, align=4) for each in addresses])

    return _VectorType(_width_of(rows))(rows, types.int64), generate


def _store(_context: Any, rows: Any, _index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        addresses = _part_addresses(context, builder, rows, *args[:2])
        for part, address in zip(cgutils.unpack_tuple(builder, args[2]), addresses, strict=True):
            builder.store(part, address, align=4)

    return types.none(rows, types.int64, vector), generate


def _add_scaled(_context: Any, total: Any, _factor: Any, vector: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        first = builder.insert_element(_PART(None), args[1], ir.IntType(32)(0))
        factors = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
        pairs = zip(*(cgutils.unpack_tuple(builder, each) for each in args[::2]), strict=True)
        sums = [builder.fadd(a, builder.fmul(factors, b, flags=_FUSED), flags=_FUSED) for a, b in pairs]
        return cgutils.pack_array(builder, sums)

    return vector(total, types.float32, vector), generate


def _dot(_context: Any, left: Any, right: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        total, zero = _PART(None), ir.FloatType()(0)
        for a, b in zip(*(cgutils.unpack_tuple(builder, each) for each in args), strict=True):
            total = builder.fadd(total, builder.fmul(a, b, flags=_FUSED), flags=_FUSED)
        kind, name = ir.FunctionType(zero.type, [zero.type, _PART]), f"llvm.vector.reduce.fadd.v{LANES}f32"
        add_up = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(add_up, [zero, total], fastmath=["reassoc"])

    return types.float32(left, right), generate


def _nonzero_lanes(_context: Any, row: Any, _start: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        block = ir.VectorType(ir.IntType(8), LANES)
        values = builder.load(_address(context, builder, row, args[0], args[1], block), align=1)
        bits = builder.bitcast(builder.icmp_unsigned("!=", values, block(None)), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(row, types.int64), generate


_intrinsic: Callable[..., Any] = intrinsic  # whose own type keeps the context that callers leave out

load: Callable[[Array, Index], Vector] = _intrinsic(_load)
store: Callable[[Array, Index, Vector], None] = _intrinsic(_store)
add_scaled: Callable[[Vector, float, Vector], Vector] = _intrinsic(_add_scaled)  # total + factor × vector
dot: Callable[[Vector, Vector], float] = _intrinsic(_dot)
nonzero_lanes: Callable[[Array, int], int] = _intrinsic(_nonzero_lanes)  # of an int8 row, from a start
