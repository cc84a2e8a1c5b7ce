"""The compact observation, followed by every card of the hand in the order played."""

from bluke_env.encoders.base import CompiledEncoder
from bluke_env.encoders.compact import LAYOUT as COMPACT_LAYOUT
from bluke_env.encoders.compact import write_compact
from bluke_env.encoders.layout import Field, Layout
from bluke_env.encoders.suits import first_suit, relabel_action
from bluke_env.encoders.writing import write_bits
from bluke_env.engine.cards import NUM_CARDS
from bluke_env.engine.jit import compiled
from bluke_env.engine.seats import steps_between
from bluke_env.engine.state import MAX_PLAYERS, MAX_PLAYS, Array, TableArray

_PLAY_WIDTH = NUM_CARDS + MAX_PLAYERS

LAYOUT = Layout(
    *COMPACT_LAYOUT.fields,
    Field(
        "plays", (MAX_PLAYS, _PLAY_WIDTH), "a row for each play of the hand so far: the card, then the seat"
    ),
)
_AT = LAYOUT.offsets()


@compiled
def _fill_history(tables: TableArray, rows: Array, seats: Array, canonical: bool, out: Array) -> None:
    for index in range(len(rows)):
        table, seat, row = tables[rows[index]], seats[index], out[index]
        first = first_suit(table, canonical)
        write_compact(table, seat, first, row)
        for turn in range(MAX_PLAYS):
            play = 0
            if turn < table.play_count:
                steps = steps_between(table, seat, table.play_seats[turn])
                play = 1 << relabel_action(table.play_cards[turn], first) | 1 << NUM_CARDS + steps
            write_bits(row, _AT.plays + turn * _PLAY_WIDTH, play, _PLAY_WIDTH)


class HistoryEncoder(CompiledEncoder):
    name = "history"
    version = 0
    layout = LAYOUT
    _fill = staticmethod(_fill_history)
