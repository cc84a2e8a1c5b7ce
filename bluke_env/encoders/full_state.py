"""The whole table, hidden hands included, for a central critic."""

from bluke_env.encoders.compact import LAYOUT as COMPACT_LAYOUT
from bluke_env.encoders.compact import write_compact
from bluke_env.encoders.layout import Field, Layout
from bluke_env.encoders.suits import first_suit, relabel_cards
from bluke_env.encoders.writing import write_bits
from bluke_env.engine.cards import NUM_CARDS
from bluke_env.engine.jit import compiled
from bluke_env.engine.state import MAX_PLAYERS, Array, TableArray

STATE_LAYOUT = Layout(
    *COMPACT_LAYOUT.fields,
    Field("other_hands", (MAX_PLAYERS - 1, NUM_CARDS), "the cards that seats 1, 2 and 3 hold"),
)
_AT = STATE_LAYOUT.offsets()


@compiled
def fill_states(tables: TableArray, canonical: bool, out: Array) -> None:
    """Seat 0's compact observation, followed by the other hands."""
    for row in range(len(tables)):
        table = tables[row]
        first = first_suit(table, canonical)
        write_compact(table, 0, first, out[row])
        for seat in range(1, MAX_PLAYERS):
            start = _AT.other_hands + (seat - 1) * NUM_CARDS
            write_bits(out[row], start, relabel_cards(table.hands[seat], first), NUM_CARDS)
