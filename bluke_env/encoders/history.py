"""The compact observation, followed by every card of the hand in the order played."""

from bluke_env.encoders.base import CompiledEncoder
from bluke_env.encoders.compact import LAYOUT as COMPACT_LAYOUT
from bluke_env.encoders.compact import write_compact
from bluke_env.encoders.layout import Field, Layout
from bluke_env.encoders.suits import first_suit, relabel_action
from bluke_env.engine.bits import unsigned
from bluke_env.engine.cards import NUM_CARDS
from bluke_env.engine.jit import compiled
from bluke_env.engine.memory import place_on_stage, stream_row
from bluke_env.engine.seats import steps_between
from bluke_env.engine.state import MAX_PLAYERS, MAX_PLAYS, Array, Table, TableArray

_PLAY_WIDTH = NUM_CARDS + MAX_PLAYERS

LAYOUT = Layout(
    *COMPACT_LAYOUT.fields,
    Field(
        "plays", (MAX_PLAYS, _PLAY_WIDTH), "a row for each play of the hand so far: the card, then the seat"
    ),
)
_AT, _SIZE = LAYOUT.offsets(), LAYOUT.size


@compiled
def _write_history(table: Table, seat: int, canonical: bool, row: Array) -> None:
    first = first_suit(table, canonical)
    write_compact(table, seat, first, row)
    row[_AT.plays : _SIZE] = 0
    for turn in range(table.play_count):
        start = _AT.plays + turn * _PLAY_WIDTH
        row[unsigned(start + relabel_action(table.play_cards[turn], first))] = 1
        row[unsigned(start + NUM_CARDS + steps_between(table, seat, table.play_seats[turn]))] = 1


@compiled
def _fill_history(tables: TableArray, rows: Array, seats: Array, canonical: bool, out: Array) -> None:
    for index in range(len(rows)):
        _write_history(tables[rows[index]], seats[index], canonical, out[index])


@compiled
def _stream_history(
    tables: TableArray, rows: Array, seats: Array, canonical: bool, out: Array, stage: Array
) -> None:
    for index in range(len(rows)):
        _write_history(tables[rows[index]], seats[index], canonical, stage[place_on_stage(out, index) :])
        stream_row(stage, out, index)


class HistoryEncoder(CompiledEncoder):
    name = "history"
    version = 0
    layout = LAYOUT
    _fill = staticmethod(_fill_history)
    _stream = staticmethod(_stream_history)
