"""An order of the cards in which positions that play alike look alike.

Suits go trump first, then the suit led, then longest first. Within a suit, slot k holds the card with k
cards still in play above it, so the best card left is always in slot 0, whatever its rank.
"""

import numpy as np

from bluke_env.encoders.suits import first_suit, relabel_action
from bluke_env.engine.bits import count, extract, lowest
from bluke_env.engine.cards import BLUKES, LOW_BLUKE, NUM_RANKS, NUM_SUITS, ONE_SUIT, cards_above, suit_of
from bluke_env.engine.hidden import unseen_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.state import Array, Table, TableArray

SuitOrder = tuple[int, int, int, int]

_RANKS = np.arange(NUM_RANKS)
_MIRRORED = ((np.arange(ONE_SUIT + 1)[:, None] >> _RANKS & 1) @ (1 << _RANKS[::-1])).astype(np.int16)


@compiled
def suit_order(table: Table, seat: int) -> SuitOrder:
    hand = table.hands[seat]
    a, b = _priority(table, hand, 0), _priority(table, hand, 1)
    c, d = _priority(table, hand, 2), _priority(table, hand, 3)
    a, b, c, d = max(a, b), min(a, b), max(c, d), min(c, d)
    a, c, b, d = max(a, c), min(a, c), max(b, d), min(b, d)
    return a & 3, max(b, c) & 3, min(b, c) & 3, d & 3


@compiled
def _priority(table: Table, hand: int, suit: int) -> int:
    """A number that sorts the suit, with the suit itself in its two lowest bits."""
    held = hand >> NUM_RANKS * suit & ONE_SUIT
    role = 2 * (suit == table.trump) + (suit == table.led_suit)
    return ((role << 4 | count(held)) << NUM_RANKS | held) << 2 | suit


@compiled
def place_of(suit: int, order: SuitOrder) -> int:
    return (order[1] == suit) + 2 * (order[2] == suit) + 3 * (order[3] == suit)


@compiled
def cards_in_play(table: Table, seat: int) -> int:
    """For all that the seat knows: its hand, the unseen cards and the card to beat."""
    best = 1 << table.best_card if table.trick_size else 0
    return table.hands[seat] | unseen_cards(table, seat) | best


@compiled
def slot_of(card: int, in_play: int, order: SuitOrder) -> int:
    """The Blukes keep their ids."""
    if card >= LOW_BLUKE:
        return card
    return NUM_RANKS * place_of(suit_of(card), order) + count(in_play & cards_above(card))


@compiled
def slotted(cards: int, in_play: int, order: SuitOrder) -> int:
    """`slot_of` for each of those `cards` that are in play, as a set."""
    slots = cards & in_play & BLUKES
    for place in range(NUM_SUITS):
        start = NUM_RANKS * order[place]
        ranks = in_play >> start & ONE_SUIT
        from_the_top = int(_MIRRORED[extract(cards >> start, ranks)]) >> NUM_RANKS - count(ranks)
        slots |= from_the_top << NUM_RANKS * place
    return slots


@compiled
def fill_action_slots(tables: TableArray, canonical: bool, slots: Array) -> None:
    """Set `slots[row, card]` for each card that the seat to act holds."""
    for row in range(len(tables)):
        table = tables[row]
        order, in_play = suit_order(table, table.seat), cards_in_play(table, table.seat)
        cards = table.hands[table.seat]
        while cards:
            card = lowest(cards)
            slots[row, relabel_action(card, first_suit(table, canonical))] = slot_of(card, in_play, order)
            cards &= cards - 1
