"""What a seat cannot see: removing it from a table, and dealing it afresh.

A *view* is a table with all that its seat may not know wiped out. Agents are given nothing else.
"""

import numpy as np

from bluke_env.engine.bits import count, highest, lowest, unsigned
from bluke_env.engine.cards import NO_CARD, NUM_CARDS
from bluke_env.engine.deal import turned_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.rng import draw_fraction
from bluke_env.engine.seats import seat_after
from bluke_env.engine.state import MAX_HAND_SIZE, MAX_PLAYERS, Array, Table

EVEN_ODDS = np.ones((MAX_PLAYERS - 1, NUM_CARDS))

# Deals are counted in a cube, by the cards that the next three seats get. Each side begins at -1 cards,
# where the count stays 0, so that no step back needs a test.
_SIDE = MAX_HAND_SIZE + 2
_A, _B, _C = _SIDE**2, _SIDE, 1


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
    return np.zeros((NUM_CARDS + 1, _SIDE**3))


@compiled
def count_deals(table: Table, seat: int, odds: Array, deals: Array) -> None:
    """Count the ways to place the unseen cards, so that `deal_unseen` is exact and never retries.

    `deals[n, _cell(a, b, c)]` counts the ways for the lowest n unseen cards to give the next three seats
    a, b and c cards, within their voids, while the rest stay undealt. A way counts as the product of
    `odds[steps - 1, card]` over the cards it gives out; `EVEN_ODDS` makes all ways equally likely.
    """
    most_a, most_b, most_c = _hidden_hand_sizes(table, seat)
    deals[0, :] = 0.0
    deals[0, _cell(0, 0, 0)] = 1.0
    cards = unseen_cards(table, seat)
    for placed in range(count(cards)):
        card_odds = _next_three_odds(table, seat, lowest(cards), odds)
        cards &= cards - 1
        fewer = deals[placed]
        for a in range(most_a + 1):
            for b in range(most_b + 1):
                for cell in range(_cell(a, b, 0), _cell(a, b, most_c + 1)):
                    ways_a, ways_b, ways_c, ways_undealt = _ways(fewer, cell, card_odds)
                    deals[placed + 1, unsigned(cell)] = ways_undealt + ways_a + ways_b + ways_c


@compiled
def _cell(a: int, b: int, c: int) -> int:
    return (a + 1) * _A + (b + 1) * _B + (c + 1) * _C


@compiled
def _ways(fewer: Array, cell: int, odds: tuple[float, float, float]) -> tuple[float, float, float, float]:
    """The ways to reach a cell with one more card, which goes to each of the three seats or stays undealt."""
    return (
        odds[0] * fewer[unsigned(cell - _A)],
        odds[1] * fewer[unsigned(cell - _B)],
        odds[2] * fewer[unsigned(cell - _C)],
        fewer[unsigned(cell)],
    )


@compiled
def deal_unseen(table: Table, seat: int, odds: Array, deals: Array) -> None:
    """Give the other seats random hands that fit all that `seat` has seen, drawn from `table.rng`."""
    cell = _cell(*_hidden_hand_sizes(table, seat))
    held_a = held_ab = held_abc = 0
    cards, state = unseen_cards(table, seat), table.rng
    while cell != _cell(0, 0, 0):
        card = highest(cards)
        cards ^= 1 << card
        card_odds = _next_three_odds(table, seat, card, odds)
        up_to_a, ways_b, ways_c, ways_undealt = _ways(deals[count(cards)], cell, card_odds)
        up_to_b = up_to_a + ways_b
        up_to_c = up_to_b + ways_c
        fraction, state = draw_fraction(state)
        draw = fraction * (up_to_c + ways_undealt)
        in_a, in_ab, in_abc = draw < up_to_a, draw < up_to_b, draw < up_to_c
        held_a, held_ab, held_abc = held_a | in_a << card, held_ab | in_ab << card, held_abc | in_abc << card
        cell -= in_a * (_A - _B) + in_ab * (_B - _C) + in_abc * _C
    table.rng = state
    hands = held_a, held_ab ^ held_a, held_abc ^ held_ab
    for steps in range(1, table.players):
        table.hands[seat_after(table, seat, steps)] = hands[steps - 1]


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
    return odds[steps - 1, unsigned(card)] * (~table.voids[seat_after(table, seat, steps)] >> card & 1)


@compiled
def _next_three_odds(table: Table, seat: int, card: int, odds: Array) -> tuple[float, float, float]:
    return (
        holding_odds(table, seat, 1, card, odds),
        holding_odds(table, seat, 2, card, odds),
        holding_odds(table, seat, 3, card, odds),
    )
