"""What a seat cannot see: removing it from a table, and dealing it afresh.

A *view* is a table with all that its seat may not know wiped out. Agents are given nothing else.
"""

import numpy as np

from bluke_env.engine.bits import count, highest, lowest
from bluke_env.engine.cards import NO_CARD, NUM_CARDS
from bluke_env.engine.deal import turned_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.rng import random_fraction
from bluke_env.engine.seats import seat_after
from bluke_env.engine.state import MAX_HAND_SIZE, MAX_PLAYERS, Array, Table

EVEN_ODDS = np.ones((MAX_PLAYERS - 1, NUM_CARDS))


@compiled
def conceal(table: Table, seat: int) -> None:
    """Turn a table into the view of `seat`."""
    for other in range(MAX_PLAYERS):
        table.hands[other] = table.hands[other] if other == seat else 0
    for position in range(NUM_CARDS):
        table.deck[position] = NO_CARD
    table.seed = table.rng = table.cut_depth = 0


@compiled
def unseen_cards(table: Table, seat: int) -> int:
    """The cards that `seat` has not seen this hand: in other hands, or undealt."""
    seen = table.hands[seat] | table.played[0] | table.played[1] | table.played[2] | table.played[3]
    return table.full_deck & ~(seen | turned_cards(table))


@compiled
def cards_held(table: Table, seat: int) -> int:
    """How many cards a seat holds, which everyone can see."""
    return table.hand_size - count(table.played[seat])


def new_deal_counts() -> Array:
    """The workspace that `count_deals` fills and `deal_unseen` reads."""
    return np.empty((NUM_CARDS + 1, *[MAX_HAND_SIZE + 1] * (MAX_PLAYERS - 1)))


@compiled
def count_deals(table: Table, seat: int, odds: Array, deals: Array) -> None:
    """Count the ways to place the unseen cards, so that `deal_unseen` is exact and never retries.

    `deals[n, a, b, c]` counts the ways for the lowest n unseen cards to give the next three seats a, b
    and c cards, within their voids, while the rest stay undealt. A way counts as the product of
    `odds[steps - 1, card]` over the cards it gives out; `EVEN_ODDS` makes all ways equally likely.
    """
    most_a, most_b, most_c = _hidden_hand_sizes(table, seat)
    deals[0, : most_a + 1, : most_b + 1, : most_c + 1] = 0.0
    deals[0, 0, 0, 0] = 1.0
    cards = unseen_cards(table, seat)
    for placed in range(count(cards)):
        odds_a, odds_b, odds_c = _next_three_odds(table, seat, lowest(cards), odds)
        cards &= cards - 1
        fewer = deals[placed]
        for a in range(most_a + 1):
            for b in range(most_b + 1):
                for c in range(most_c + 1):
                    ways = fewer[a, b, c]
                    ways += odds_a * fewer[a - 1, b, c] if a else 0.0
                    ways += odds_b * fewer[a, b - 1, c] if b else 0.0
                    ways += odds_c * fewer[a, b, c - 1] if c else 0.0
                    deals[placed + 1, a, b, c] = ways


@compiled
def deal_unseen(table: Table, seat: int, odds: Array, deals: Array) -> None:
    """Give the other seats random hands that fit all that `seat` has seen, drawn from `table.rng`."""
    a, b, c = _hidden_hand_sizes(table, seat)
    hand_a = hand_b = hand_c = 0
    cards = unseen_cards(table, seat)
    while a + b + c:
        card = highest(cards)
        cards ^= 1 << card
        odds_a, odds_b, odds_c = _next_three_odds(table, seat, card, odds)
        fewer = deals[count(cards)]
        up_to_a = odds_a * fewer[a - 1, b, c] if a else 0.0
        up_to_b = up_to_a + (odds_b * fewer[a, b - 1, c] if b else 0.0)
        up_to_c = up_to_b + (odds_c * fewer[a, b, c - 1] if c else 0.0)
        draw = random_fraction(table) * (up_to_c + fewer[a, b, c])
        to_a, to_b, to_c = draw < up_to_a, up_to_a <= draw < up_to_b, up_to_b <= draw < up_to_c
        hand_a, hand_b, hand_c = hand_a | to_a << card, hand_b | to_b << card, hand_c | to_c << card
        a, b, c = a - to_a, b - to_b, c - to_c
    for steps in range(1, table.players):
        table.hands[seat_after(table, seat, steps)] = (hand_a, hand_b, hand_c)[steps - 1]


@compiled
def _hidden_hand_sizes(table: Table, seat: int) -> tuple[int, int, int]:
    return (
        cards_held(table, seat_after(table, seat, 1)),
        cards_held(table, seat_after(table, seat, 2)) if table.players > 2 else 0,
        cards_held(table, seat_after(table, seat, 3)) if table.players > 3 else 0,
    )


@compiled
def holding_odds(table: Table, seat: int, steps: int, card: int, odds: Array) -> float:
    """The odds that the seat `steps` to the left holds `card`: 0 where it has shown a void."""
    return odds[steps - 1, card] * (~table.voids[seat_after(table, seat, steps)] >> card & 1)


@compiled
def _next_three_odds(table: Table, seat: int, card: int, odds: Array) -> tuple[float, float, float]:
    return (
        holding_odds(table, seat, 1, card, odds),
        holding_odds(table, seat, 2, card, odds),
        holding_odds(table, seat, 3, card, odds),
    )
