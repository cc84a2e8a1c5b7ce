"""What only training may see: the other hands, for the critic and as targets for the belief head."""

import numpy as np

from bluke_env import Field, Layout
from bluke_env.kernel import (
    MAX_PLAYERS,
    NUM_CARDS,
    NUM_SUITS,
    Array,
    TableArray,
    below,
    cards_in_play,
    compiled,
    count,
    seat_after,
    slotted,
    suit_cards,
    suit_order,
    write_bits,
)

OPEN_HANDS = Layout(
    Field("hands", (MAX_PLAYERS, NUM_CARDS), "every hand, in slots that count only the cards dealt"),
    Field("lengths", (MAX_PLAYERS - 1, NUM_SUITS, 4), "the cards that each other seat holds in each suit"),
)
_AT = OPEN_HANDS.offsets()


def open_hands_at(tables: TableArray, rows: Array, padded: int = 0) -> tuple[Array, Array]:
    """The critic's input, and `holders[row, steps - 1, slot]`: which other seat holds each card."""
    length = max(len(rows), padded)
    open_hands = np.zeros((length, OPEN_HANDS.size), np.int8)
    holders = np.zeros((length, MAX_PLAYERS - 1, NUM_CARDS), np.int8)
    _fill_open_hands(tables, rows, open_hands, holders)
    return open_hands, holders


@compiled
def _fill_open_hands(tables: TableArray, rows: Array, open_hands: Array, holders: Array) -> None:
    for index in range(len(rows)):
        table, row = tables[rows[index]], open_hands[index]
        order, in_play = suit_order(table, table.seat), cards_in_play(table, table.seat)
        dealt = table.hands[0] | table.hands[1] | table.hands[2] | table.hands[3]
        dealt |= 1 << table.best_card if table.trick_size else 0
        for steps in range(table.players):
            hand = table.hands[seat_after(table, table.seat, steps)]
            write_bits(row, _AT.hands + NUM_CARDS * steps, slotted(hand, dealt, order), NUM_CARDS)
            if steps:
                write_bits(holders[index, steps - 1], 0, slotted(hand, in_play, order), NUM_CARDS)
                for place in range(NUM_SUITS):
                    length = below(count(hand & suit_cards(order[place])))
                    write_bits(row, _AT.lengths + 16 * (steps - 1) + 4 * place, length, 4)
