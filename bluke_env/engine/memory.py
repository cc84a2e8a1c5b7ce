"""Keeping a large batch from waiting for memory."""

import ctypes
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bluke_env.engine.jit import compiled, native
from bluke_env.engine.state import CACHE_LINE, TABLE, Array, TableArray

TABLES_AHEAD = 24  # far enough for memory to answer in time


def aligned_tables(count: int) -> TableArray:
    """Zeroed tables, each of which begins a cache line."""
    size = count * TABLE.itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(TABLE)


def copied(tables: TableArray) -> TableArray:
    """Far quicker than `tables.copy()`, which goes field by field."""
    return np.frombuffer(bytearray(tables.tobytes()), TABLE)


@intrinsic
def _put_table(_context: Any, tables: Any, _row: Any, table: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        array = context.make_array(tables)(context, builder, args[0])
        target = cgutils.get_item_pointer(context, builder, tables, array, [args[1]])
        cgutils.raw_memmove(builder, target, args[2], cgutils.intp_t(TABLE.itemsize), 1)

    return types.none(tables, types.intp, table), generate


# `tables[row] = table`, which Numba would give LLVM as hundreds of single bytes to put together again.
put_table = native(_put_table, operator.setitem)


@intrinsic
def _prefetch_intrinsic(_context: Any, array: Any, _offset: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        data = builder.bitcast(context.make_array(array)(context, builder, args[0]).data, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [data.type, *[cgutils.int32_t] * 3])
        to_read, into_every_cache, as_data = map(cgutils.int32_t, (0, 3, 1))
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.gep(data, [args[1]]), to_read, into_every_cache, as_data])

    return types.none(array, types.int64), generate


_prefetch = native(_prefetch_intrinsic, lambda _array, _offset: None)


@compiled
def prefetch(array: Array, row: int, lines: int) -> None:
    """Start loading the first cache lines of `array[row]`. A row past the end does no harm."""
    for line in range(lines):
        _prefetch(array, row * array.strides[0] + line * CACHE_LINE)


def _line_copier(past_caches: bool) -> Any:
    """Makes `copy(source, start, address)`, for a cache line's worth of an int8 array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        source, start, address = args
        pointer = ir.VectorType(cgutils.int8_t, CACHE_LINE).as_pointer()
        first = builder.gep(context.make_array(signature.args[0])(context, builder, source).data, [start])
        line = builder.load(builder.bitcast(first, pointer), align=1)
        store = builder.store(
            line, builder.inttoptr(address, pointer), align=CACHE_LINE if past_caches else 1
        )
        if past_caches:
            store.set_metadata("nontemporal", builder.module.add_metadata([cgutils.int32_t(1)]))

    return native(
        intrinsic(lambda _, source, __, ___: (types.none(source, types.int64, types.int64), generate)),
        lambda source, start, address: ctypes.memmove(address, source.ctypes.data + start, CACHE_LINE),
    )


_copy_line, _stream_line = _line_copier(False), _line_copier(True)


@intrinsic
def _fence(_context: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, _args: Any) -> None:
        builder.fence("seq_cst")

    return types.none(), generate


_finish_stores = native(_fence, lambda: None)


def new_stage(out: Array) -> Array:
    """Room for a row of the int8 array `out`, on its way to memory."""
    return np.empty(out.shape[1] + 2 * CACHE_LINE, np.int8)


@compiled
def _address(out: Array, index: int) -> int:
    return np.int64(out.ctypes.data) + index * out.shape[1]


@compiled
def place_on_stage(out: Array, index: int) -> int:
    """Where to write `out[index]`. Rows go in order from the first, each followed by `stream_row`."""
    return _address(out, index) % CACHE_LINE


@compiled
def stream_row(stage: Array, out: Array, index: int) -> None:
    """Send whole cache lines straight to memory: an ordinary store would first fetch what it replaces.

    The rest of the row, which is over a line long, waits in `stage` for the next.
    """
    address, width = _address(out, index), out.shape[1]
    waiting = place_on_stage(out, index)
    whole = (waiting + width) // CACHE_LINE * CACHE_LINE
    if index == 0:  # the first line begins with bytes that are not ours
        _copy_line(stage, waiting, address)
    for start in range(CACHE_LINE if index == 0 else 0, whole, CACHE_LINE):
        _stream_line(stage, start, address - waiting + start)
    if index + 1 < len(out):
        _copy_line(stage, whole, stage.ctypes.data)
    else:
        _copy_line(stage, waiting + width - CACHE_LINE, address + width - CACHE_LINE)
        _finish_stores()
