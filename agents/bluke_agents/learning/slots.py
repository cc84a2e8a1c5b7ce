"""The network's own order of the cards, in which positions that play alike look alike.

Suits go trump first, then the suit led, then longest first. Within a suit, slot k holds the card with k
cards still in play above it, so the best card left is always in slot 0, whatever its rank.
"""

from bluke_env.engine.bits import count, highest
from bluke_env.engine.cards import BLUKES, NUM_RANKS, NUM_SUITS, ONE_SUIT, cards_above, suit_cards
from bluke_env.engine.hidden import unseen_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.state import Table

SuitOrder = tuple[int, int, int, int]


@compiled
def suit_order(table: Table) -> SuitOrder:
    a, b, c, d = _priority(table, 0), _priority(table, 1), _priority(table, 2), _priority(table, 3)
    a, b, c, d = max(a, b), min(a, b), max(c, d), min(c, d)
    a, c, b, d = max(a, c), min(a, c), max(b, d), min(b, d)
    return a & 3, max(b, c) & 3, min(b, c) & 3, d & 3


@compiled
def _priority(table: Table, suit: int) -> int:
    """A number that sorts the suit, with the suit itself in its two lowest bits."""
    held = table.hands[table.seat] >> NUM_RANKS * suit & ONE_SUIT
    role = 2 * (suit == table.trump) + (suit == table.led_suit)
    return ((role << 4 | count(held)) << NUM_RANKS | held) << 2 | suit


@compiled
def cards_in_play(table: Table) -> int:
    """For all the seat to act knows: its hand, the unseen cards and the card to beat."""
    best = 1 << table.best_card if table.trick_size else 0
    return table.hands[table.seat] | unseen_cards(table, table.seat) | best


@compiled
def slot_in_suit(card: int, in_play: int) -> int:
    return count(in_play & cards_above(card))


@compiled
def slotted(cards: int, in_play: int, order: SuitOrder) -> int:
    """The slots of those `cards` that are in play, as a set. The Blukes keep their ids."""
    slots = cards & in_play & BLUKES
    for place in range(NUM_SUITS):
        left = cards & in_play & suit_cards(order[place])
        while left:
            card = highest(left)
            left ^= 1 << card
            slots |= 1 << NUM_RANKS * place + slot_in_suit(card, in_play)
    return slots
