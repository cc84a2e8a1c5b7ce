"""What only training may see: the other hands, for the critic and as targets for the belief head."""

from bluke_env import Field, Layout
from bluke_env.encoders.slot_order import cards_in_play, slotted, suit_order
from bluke_env.encoders.writing import thermometer, write_bits
from bluke_env.engine.bits import count
from bluke_env.engine.cards import NUM_CARDS, NUM_SUITS, suit_cards
from bluke_env.engine.hidden import unseen_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.seats import seat_after
from bluke_env.engine.state import MAX_HAND_SIZE, MAX_PLAYERS, Array, TableArray

_LONGEST = 4
OPEN_HANDS = Layout(
    Field("hands", (MAX_PLAYERS, NUM_CARDS), "every hand, in slots that count only the cards dealt"),
    Field(
        "lengths", (MAX_PLAYERS - 1, NUM_SUITS, _LONGEST), "the cards that each other seat holds in each suit"
    ),
)
# Each value counts the playouts from the true deal in which it held.
PLAYOUT_FEATURES = Layout(
    Field("tricks", (MAX_PLAYERS, MAX_HAND_SIZE), "the further tricks that each seat took, as a count"),
    Field("surplus", (MAX_PLAYERS, 6), "3 more than its tricks less its bid, as a count"),
    Field("gain", (14,), "the observer's margin in steps of 10, as a count"),
    Field("loss", (14,), "a negative margin, likewise"),
)
_AT, _LENGTHS = OPEN_HANDS.offsets(), OPEN_HANDS.sizes().lengths


def open_hands_size(playouts: int) -> int:
    return OPEN_HANDS.size + (PLAYOUT_FEATURES.size if playouts else 0)


@compiled
def fill_open_hands(tables: TableArray, rows: Array, open_hands: Array) -> None:
    for index in range(len(rows)):
        table, row = tables[rows[index]], open_hands[index]
        order = suit_order(table, table.seat)
        dealt = table.hands[0] | table.hands[1] | table.hands[2] | table.hands[3]
        dealt |= 1 << table.best_card if table.trick_size else 0
        lengths = 0
        for steps in range(MAX_PLAYERS):
            hand = table.hands[seat_after(table, table.seat, steps)] if steps < table.players else 0
            write_bits(row, _AT.hands + NUM_CARDS * steps, slotted(hand, dealt, order), NUM_CARDS)
            for place in range(NUM_SUITS if steps else 0):
                length = thermometer(count(hand & suit_cards(order[place])), _LONGEST)
                lengths |= length << _LONGEST * (NUM_SUITS * (steps - 1) + place)
        write_bits(row, _AT.lengths, lengths, _LENGTHS)


@compiled
def fill_holders(tables: TableArray, rows: Array, holders: Array) -> None:
    """`holders[index, steps]`: sets of slots. First the unseen cards, then each other seat's hand."""
    for index in range(len(rows)):
        table = tables[rows[index]]
        order, in_play = suit_order(table, table.seat), cards_in_play(table, table.seat)
        holders[index, 0] = slotted(unseen_cards(table, table.seat), in_play, order)
        for steps in range(1, MAX_PLAYERS):
            hand = table.hands[seat_after(table, table.seat, steps)] if steps < table.players else 0
            holders[index, steps] = slotted(hand, in_play, order)
