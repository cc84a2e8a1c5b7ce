"""What the search agents share: sampled worlds, the moves worth trying, and playing a hand out."""

import math

from bluke_agents.baselines.bidding import unrounded_bid
from bluke_agents.baselines.heuristic import sensible_action
from bluke_env.engine.bits import lowest
from bluke_env.engine.cards import cards_above
from bluke_env.engine.hidden import EVEN_ODDS, deal_unseen, unseen_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.moves import apply_action
from bluke_env.engine.rng import random_fraction
from bluke_env.engine.state import HAND_OVER, NO_BID, Array, Table
from bluke_env.engine.tricks import playable_cards

_TRIES = 8
_BID_SPREAD = 0.75  # tricks by which another player's bid may differ from the heuristic's


@compiled
def redeal(view: Table, deals: Array) -> None:
    """Fill the other hands of a view, after `count_deals` with even odds.

    A deal that fits the others' bids badly is drawn again, but only a few times: they may bid wildly.
    """
    for _ in range(_TRIES):
        deal_unseen(view, view.seat, EVEN_ODDS, deals)
        if random_fraction(view) < _fit_to_bids(view):
            return


@compiled
def _fit_to_bids(table: Table) -> float:
    squares = 0.0
    for seat in range(table.players):
        if seat != table.seat and table.bids[seat] != NO_BID:
            squares += (unrounded_bid(table, table.hands[seat] | table.played[seat]) - table.bids[seat]) ** 2
    return math.exp(-squares / (2 * _BID_SPREAD**2))


@compiled
def distinct_cards(table: Table) -> int:
    """The playable cards, with only the lowest of any that no live card separates."""
    cards = left = playable_cards(table, table.hands[table.seat])
    live = left | unseen_cards(table, table.seat) | (1 << table.best_card if table.trick_size else 0)
    while left:
        higher = live & cards_above(lowest(left))
        cards &= ~(higher & -higher)
        left &= left - 1
    return cards


@compiled
def play_out(table: Table) -> None:
    while table.phase != HAND_OVER:
        apply_action(table, sensible_action(table))
