"""A head start for the critic: how the hand ends when the true deal is played out by rules of thumb."""

from bluke_agents.learning.open_hands import FORESIGHT, OPEN_HANDS
from bluke_agents.search.playout import play_out
from bluke_env.kernel import (
    MAX_HAND_SIZE,
    Array,
    Table,
    TableArray,
    compiled,
    hand_margin,
    seat_after,
    substream,
)

_START, _AT, _STEPS = OPEN_HANDS.size, FORESIGHT.offsets(), FORESIGHT.sizes().gain
_SURPLUS = FORESIGHT.fields[1].shape[1]


@compiled
def fill_foresight(
    tables: TableArray, rows: Array, playouts: int, spare: TableArray, open_hands: Array
) -> None:
    """Write `FORESIGHT` after the open hands. The players' habits vary between playouts."""
    ended = spare[0]
    for index in range(len(rows)):
        table, counts = tables[rows[index]], open_hands[index, _START:]
        counts[:] = 0
        for playout in range(playouts):
            spare[0] = table
            ended.rng = substream(table.rng, playout)
            play_out(ended, playout % table.players, None)
            _tally(table, ended, counts)


@compiled
def _tally(table: Table, ended: Table, counts: Array) -> None:
    for steps in range(table.players):
        seat = seat_after(table, table.seat, steps)
        _count_up(counts, _AT.tricks + MAX_HAND_SIZE * steps, ended.tricks[seat] - table.tricks[seat])
        surplus = ended.tricks[seat] - ended.bids[seat] + _SURPLUS // 2
        _count_up(counts, _AT.surplus + _SURPLUS * steps, min(surplus, _SURPLUS))
    tens = round(hand_margin(ended, table.seat) / 10)
    _count_up(counts, _AT.gain if tens > 0 else _AT.loss, min(abs(tens), _STEPS))


@compiled
def _count_up(counts: Array, start: int, length: int) -> None:
    for place in range(start, start + length):
        counts[place] += 1
