"""What only training may see: the other hands, for the critic and as targets for the belief head."""

import numpy as np

from bluke_agents.learning.slots import cards_in_play, slotted, suit_order
from bluke_env import Field, Layout
from bluke_env.encoders.writing import write_bits
from bluke_env.engine.bits import below, count
from bluke_env.engine.cards import NUM_CARDS, NUM_SUITS, suit_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.seats import seat_after
from bluke_env.engine.state import MAX_PLAYERS, Array, TableArray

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
        order, in_play = suit_order(table), cards_in_play(table)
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
