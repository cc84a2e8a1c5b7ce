"""Bidding by counting likely winners. The constants were fitted to the tricks taken in self-play."""

import math

from bluke_env.kernel import (
    BLUKES,
    NO_SUIT,
    NUM_SUITS,
    Table,
    cards_above,
    compiled,
    count,
    highest,
    suit_cards,
    turned_cards,
)

_LOW_TRUMP_WORTH = 0.55  # tricks, by ruffing or by length
_MASTER_WORTH = 1.2  # tricks: the top card of a suit also keeps the lead
_CAUTION = 0.55  # standard deviations below the expected tricks, since a set loses the whole bid


@compiled
def sensible_bid(table: Table) -> int:
    return int(unrounded_bid(table, table.hands[table.seat]) + 0.5)


@compiled
def unrounded_bid(table: Table, hand: int) -> float:
    """For a whole hand, as it was dealt."""
    expected = _expected_tricks(table, hand)
    caution = 0.0 if table.shortfall_penalty else _CAUTION
    return min(max(expected - caution * math.sqrt(expected), 1.0), table.hand_size)


@compiled
def _expected_tricks(table: Table, hand: int) -> float:
    """The sum, over the cards, of the tricks that each is roughly worth."""
    unseen = table.full_deck & ~(hand | turned_cards(table))
    share = table.hand_size / count(unseen)  # of the unseen cards, in each other hand
    asleep = 1.0 - share * (table.players - 1)  # the chance that an unseen card is undealt
    expected = float(count(hand & BLUKES))
    for suit in range(NUM_SUITS):
        cards = hand & suit_cards(suit)
        for earlier_rounds in range(count(cards)):
            card = highest(cards)
            cards ^= 1 << card
            # Low cards kept beneath a high one let it wait for the higher ones to fall.
            threats = count(unseen & cards_above(card)) / (1.0 + 0.45 * count(cards))
            chance = (0.2 + 0.7 * asleep) ** threats
            if suit == table.trump:
                expected += chance * _MASTER_WORTH + (1.0 - chance) * _LOW_TRUMP_WORTH
            else:
                mean_length = share * count(unseen & suit_cards(suit))
                expected += chance * _MASTER_WORTH * _unruffed(table, mean_length, earlier_rounds)
    return expected


@compiled
def _unruffed(table: Table, mean_length: float, earlier_rounds: int) -> float:
    """Roughly, the chance that nobody ruffs the next round of a suit."""
    if table.trump == NO_SUIT:
        return 1.0
    can_follow = 1.0 / (1.0 + math.exp(0.6 * (earlier_rounds + 0.85 - mean_length)))
    return (0.2 + 0.8 * can_follow) ** (table.players - 1)
