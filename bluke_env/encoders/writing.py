"""Writing bit sets into observations, one value for each bit."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bluke_env.encoders.suits import first_suit, relabel_cards
from bluke_env.engine.actions import NUM_ACTIONS
from bluke_env.engine.bits import below, unsigned
from bluke_env.engine.cards import NUM_CARDS
from bluke_env.engine.jit import compiled, cpu_has, native
from bluke_env.engine.memory import TABLES_AHEAD, prefetch
from bluke_env.engine.moves import first_action, legal_choices
from bluke_env.engine.state import CACHE_LINE, PLAYING, Array, Table, TableArray

_OTHER_ACTIONS = NUM_ACTIONS - NUM_CARDS
_BYTE = ir.IntType(8)
_MAX_LANES = 32
_TABLES_BEFORE_READING, _ROWS_BEFORE_WRITING = 4, 2
_LINES_READ = 3  # of a table


def _write_bits(_context: Any, row: Any, _start: Any, _bits: Any, width: Any) -> Any:
    """`row[start + i] = bits >> i & 1` for each i below a constant `width`, by vector stores."""
    if not (isinstance(width, types.IntegerLiteral) and row.dtype == types.int8 and row.layout == "C"):
        return None
    store = _store_masked if cpu_has("avx512bw") else _store_overlapping

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        array, start, bits, _ = args
        first = builder.gep(context.make_array(row)(context, builder, array).data, [start])
        store(builder, first, bits, width.literal_value)

    return types.none(row, types.int64, types.int64, width), generate


def _store_masked(builder: Any, first: Any, bits: Any, width: int) -> None:
    lanes = max(1 << (width - 1).bit_length(), 16)
    flags, vector = ir.VectorType(ir.IntType(1), lanes), ir.VectorType(_BYTE, lanes)
    values = builder.zext(builder.bitcast(builder.trunc(bits, ir.IntType(lanes)), flags), vector)
    address, alignment = builder.bitcast(first, vector.as_pointer()), cgutils.int32_t(1)
    args = [values, address, alignment, flags([int(lane < width) for lane in range(lanes)])]
    kind = ir.FunctionType(ir.VoidType(), [each.type for each in args])
    builder.call(
        cgutils.get_or_insert_function(builder.module, kind, f"llvm.masked.store.v{lanes}i8.p0"), args
    )


def _store_overlapping(builder: Any, first: Any, bits: Any, width: int) -> None:
    """Vectors of other lengths are slow, so two whose length is a power of 2 overlap to fill the width."""
    lanes = min(1 << width.bit_length() - 1, _MAX_LANES)
    for offset in sorted({0, width - lanes}):
        values = _spread(builder, bits, range(offset, offset + lanes))
        address = builder.bitcast(builder.gep(first, [bits.type(offset)]), values.type.as_pointer())
        builder.store(values, address, align=1)


def _spread(builder: Any, bits: Any, places: range) -> Any:
    """A vector with a byte for each of those bits: a lane copies the byte of its bit, and tests it.

    A cast to a vector of single bits is shorter, but can abort LLVM unless the CPU has AVX-512.
    """
    vector, eight_bytes = ir.VectorType(_BYTE, len(places)), builder.bitcast(bits, ir.VectorType(_BYTE, 8))
    sources = ir.VectorType(ir.IntType(32), len(places))([place // 8 for place in places])
    copies = builder.shuffle_vector(eight_bytes, eight_bytes, sources)
    # With all its other bits set, a lane is 255 or less, and a subtraction that stops at 0 leaves 1 or 0.
    filled = builder.or_(copies, vector([255 ^ 1 << place % 8 for place in places]))
    kind, name = ir.FunctionType(vector, [vector, vector]), f"llvm.usub.sat.v{len(places)}i8"
    subtract = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(subtract, [filled, vector([254] * len(places))])


def _write_each_bit(row: Array, start: int, bits: int, width: int) -> None:
    row[start : start + width] = [bits >> index & 1 for index in range(width)]


write_bits = native(intrinsic(prefer_literal=True)(_write_bits), _write_each_bit)


@compiled
def thermometer(value: int, width: int) -> int:
    """The first `value` of `width` bits, with the value clipped to fit."""
    return below(min(max(value, 0), width))


@compiled
def prefetch_ahead(tables: TableArray, row: int, out: Array, index: int, size: int) -> None:
    """Start loading what an encoder will soon read and write. `size`, that of a row, is a constant."""
    prefetch(tables, row + _TABLES_BEFORE_READING, _LINES_READ)
    prefetch(out, index + _ROWS_BEFORE_WRITING, size // CACHE_LINE + 1)


@compiled
def fill_masks(tables: TableArray, rows: Array, seats: Array, canonical: bool, masks: Array) -> None:
    """The legal actions of `seats[index]` at table `rows[index]`: none unless it is that seat's turn."""
    for index in range(len(rows)):
        _write_mask(tables[rows[index]], seats[index], canonical, masks[index])


@compiled
def fill_turns(tables: TableArray, rows: Array, canonical: bool, seats: Array, masks: Array) -> None:
    """The seat to act at each of `rows`, and its legal actions."""
    for index in range(len(rows)):
        prefetch(masks, index + TABLES_AHEAD, 2)
        table = tables[unsigned(rows[index])]
        seat = table.seat
        _write_mask(table, seat, canonical, masks[index])
        seats[index] = seat


@compiled
def fill_mask(tables: TableArray, seat: int, canonical: bool, mask: Array) -> None:
    """For the first table alone."""
    _write_mask(tables[0], seat, canonical, mask)


@compiled
def _write_mask(table: Table, seat: int, canonical: bool, mask: Array) -> None:
    choices = legal_choices(table) if seat == table.seat else 0
    cards = relabel_cards(choices, first_suit(table, canonical)) if table.phase == PLAYING else 0
    others = 0 if table.phase == PLAYING else choices << first_action(table) - NUM_CARDS
    write_bits(mask, 0, cards, NUM_CARDS)
    write_bits(mask, NUM_CARDS, others, _OTHER_ACTIONS)
