"""Writing bit sets into observations, one value for each bit."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from bluke_env.encoders.suits import first_suit, relabel_cards
from bluke_env.engine.bits import below
from bluke_env.engine.cards import NUM_ACTIONS, NUM_CARDS
from bluke_env.engine.jit import compiled
from bluke_env.engine.moves import first_action, legal_choices
from bluke_env.engine.state import PLAYING, Array, TableArray

_OTHER_ACTIONS = NUM_ACTIONS - NUM_CARDS
_BYTE = ir.IntType(8)


def _write_bits(_context: Any, row: Any, _start: Any, _bits: Any, width: Any) -> Any:
    """`row[start + i] = bits >> i & 1` for each i below a constant `width`, as one vector store."""
    if not (isinstance(width, types.IntegerLiteral) and row.dtype == types.int8 and row.layout == "C"):
        return None
    lanes = width.literal_value

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        # Each lane takes the byte that holds its bit, and tests that bit. A plain cast to a vector
        # of single bits is shorter, but LLVM aborts on it for some widths unless the CPU has AVX-512.
        eight_bytes = builder.bitcast(args[2], ir.VectorType(_BYTE, 8))
        sources = ir.VectorType(ir.IntType(32), lanes)([lane // 8 for lane in range(lanes)])
        vector = ir.VectorType(_BYTE, lanes)
        spread = builder.shuffle_vector(eight_bytes, eight_bytes, sources)
        tested = builder.and_(spread, vector([1 << lane % 8 for lane in range(lanes)]))
        values = builder.zext(builder.icmp_unsigned("!=", tested, vector(None)), vector)
        address = builder.gep(context.make_array(row)(context, builder, args[0]).data, [args[1]])
        builder.store(values, builder.bitcast(address, vector.as_pointer()), align=1)

    return types.none(row, types.int64, types.int64, width), generate


write_bits: Any = intrinsic(prefer_literal=True)(_write_bits)


@compiled
def thermometer(value: int, width: int) -> int:
    """The first `value` of `width` bits, with the value clipped to fit."""
    return below(min(max(value, 0), width))


@compiled
def fill_masks(tables: TableArray, seats: Array, canonical: bool, masks: Array) -> None:
    """The legal actions of `seats[row]` at each table: none unless it is that seat's turn."""
    for row in range(len(tables)):
        table = tables[row]
        choices = legal_choices(table) if seats[row] == table.seat else 0
        cards = relabel_cards(choices, first_suit(table, canonical)) if table.phase == PLAYING else 0
        others = 0 if table.phase == PLAYING else choices << first_action(table) - NUM_CARDS
        write_bits(masks[row], 0, cards, NUM_CARDS)
        write_bits(masks[row], NUM_CARDS, others, _OTHER_ACTIONS)
