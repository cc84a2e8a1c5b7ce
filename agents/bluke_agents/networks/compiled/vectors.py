"""A row of numbers as one value of compiled code, so that a running sum stays in the vector registers.

Numba compiles once for each type, so the rows are viewed as records whose type holds their width.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from bluke_env.engine.jit import cpu_has, native
from bluke_env.engine.state import Array

LANES = 16  # a row's width is a multiple of this

Vector = Any
Index = int | np.uint64

# A vector is an array of parts, since LLVM breaks one of an odd length into single numbers.
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_SHORTS, _PAIRS = (ir.VectorType(ir.IntType(bits), LANES) for bits in (16, 32))
_PARTS = {types.float32: _FLOATS, types.int16: _SHORTS, types.int32: _PAIRS}
_FUSED = ("contract",)
_CACHE_LINE = 64


class _VectorType(types.Type):
    def __init__(self, rows: Any) -> None:
        numbers = rows.dtype.typeof("numbers")
        self.number, self.parts = numbers.dtype, numbers.nitems // LANES
        super().__init__(f"Vector({numbers.nitems} x {numbers.dtype})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, ir.ArrayType(_PARTS[kind.number], kind.parts))


def as_rows(matrix: Array) -> Array:
    """The same memory as a contiguous matrix of float32, int16 or int32, for `load` and `store`."""
    return matrix.view(_row_type(matrix.dtype, matrix.shape[-1])).reshape(-1)


def aligned(array: Array) -> Array:
    """A copy that starts on a cache line, so that no vector load straddles two."""
    memory = np.empty(array.nbytes + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@functools.cache
def _row_type(number: np.dtype[Any], width: int) -> np.dtype[Any]:
    return np.dtype([("numbers", number, (width,))])


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, target: Any) -> Any:
    start = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(start, [index]), target.as_pointer())


def _part_addresses(context: Any, builder: Any, rows: Any, array: Any, index: Any) -> list[Any]:
    vector = _VectorType(rows)
    first = _address(context, builder, rows, array, index, _PARTS[vector.number])
    return [builder.gep(first, [index.type(part)]) for part in range(vector.parts)]


def _load(_context: Any, rows: Any, _index: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        addresses = _part_addresses(context, builder, rows, *args)
        return cgutils.pack_array(builder, [builder.load(each, align=2) for each in addresses])

    return _VectorType(rows)(rows, types.int64), generate


def _store(_context: Any, rows: Any, _index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        addresses = _part_addresses(context, builder, rows, *args[:2])
        for part, address in zip(cgutils.unpack_tuple(builder, args[2]), addresses, strict=True):
            builder.store(part, address, align=2)

    return types.none(rows, types.int64, vector), generate


def _add_whole(_context: Any, total: Any, vector: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        pairs = zip(*(cgutils.unpack_tuple(builder, each) for each in args), strict=True)
        return cgutils.pack_array(builder, [builder.add(*pair) for pair in pairs])

    return vector(total, vector), generate


def _lanes(builder: Any, left: Any, right: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes)))


def _in_every_lane(builder: Any, kind: Any, number: Any) -> Any:
    first = builder.insert_element(kind(None), number, ir.IntType(32)(0))
    return _lanes(builder, first, first, [0] * LANES)


def _add_scaled(_context: Any, total: Any, _factor: Any, vector: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        factors = _in_every_lane(builder, _FLOATS, args[1])
        pairs = zip(*(cgutils.unpack_tuple(builder, each) for each in args[::2]), strict=True)
        sums = [builder.fadd(a, builder.fmul(factors, b, flags=_FUSED), flags=_FUSED) for a, b in pairs]
        return cgutils.pack_array(builder, sums)

    return vector(total, types.float32, vector), generate


def _add_pair_products(_context: Any, total: Any, _pair: Any, vector: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        pairs = _in_every_lane(builder, _PAIRS, args[1])
        parts = zip(*(cgutils.unpack_tuple(builder, each) for each in args[::2]), strict=True)
        return cgutils.pack_array(
            builder, [builder.add(a, _pair_products(builder, pairs, b)) for a, b in parts]
        )

    return vector(total, types.int32, vector), generate


def _pair_products(builder: Any, left: Any, right: Any) -> Any:
    """Each lane holds two int16. Gives the product of the first ones plus that of the second."""
    if not cpu_has("avx2"):
        shift = _PAIRS([16] * LANES)
        seconds = [builder.ashr(each, shift) for each in (left, right)]
        firsts = [builder.ashr(builder.shl(each, shift), shift) for each in (left, right)]
        return builder.add(builder.mul(*firsts), builder.mul(*seconds))
    kind = ir.FunctionType(ir.VectorType(ir.IntType(32), LANES // 2), [_SHORTS, _SHORTS])
    multiply = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.pmadd.wd")
    halves = [
        builder.call(
            multiply, [builder.bitcast(_lanes(builder, each, each, half), _SHORTS) for each in (left, right)]
        )
        for half in (range(LANES // 2), range(LANES // 2, LANES))
    ]
    return _lanes(builder, halves[0], halves[1], range(LANES))


def _dot(_context: Any, left: Any, right: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        total, zero = _FLOATS(None), ir.FloatType()(0)
        for a, b in zip(*(cgutils.unpack_tuple(builder, each) for each in args), strict=True):
            total = builder.fadd(total, builder.fmul(a, b, flags=_FUSED), flags=_FUSED)
        kind, name = ir.FunctionType(zero.type, [zero.type, _FLOATS]), f"llvm.vector.reduce.fadd.v{LANES}f32"
        add_up = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(add_up, [zero, total], fastmath=["reassoc"])

    return types.float32(left, right), generate


def _nonzero_lanes(_context: Any, row: Any, _start: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        block = ir.VectorType(ir.IntType(row.dtype.bitwidth), LANES)
        values = builder.load(_address(context, builder, row, args[0], args[1], block), align=1)
        bits = builder.bitcast(builder.icmp_unsigned("!=", values, block(None)), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(row, types.int64), generate


def _store_plainly(rows: Array, index: Index, vector: Vector) -> None:
    rows[index].numbers[:] = vector


def _add_pair_products_plainly(total: Vector, pair: int, vector: Vector) -> Vector:
    factors = np.array([pair], np.int32).view(np.int16)
    return total + vector.view(np.int16).reshape(-1, 2).astype(np.int32) @ factors


def _nonzero_lanes_plainly(row: Array, start: int) -> int:
    return sum(1 << lane for lane in range(LANES) if row[start + lane])


load: Callable[[Array, Index], Vector] = native(intrinsic(_load), lambda rows, at: rows[at].numbers.copy())
store: Callable[[Array, Index, Vector], None] = native(intrinsic(_store), _store_plainly)
add_whole: Callable[[Vector, Vector], Vector] = native(intrinsic(_add_whole), np.add)  # of int16
add_scaled: Callable[[Vector, float, Vector], Vector] = native(
    intrinsic(_add_scaled), lambda total, factor, vector: total + factor * vector
)
add_pair_products: Callable[[Vector, int, Vector], Vector] = native(
    intrinsic(_add_pair_products), _add_pair_products_plainly
)
dot: Callable[[Vector, Vector], float] = native(intrinsic(_dot), np.dot)
nonzero_lanes: Callable[[Array, int], int] = native(intrinsic(_nonzero_lanes), _nonzero_lanes_plainly)
