"""What the search agents share: the moves worth trying, and playing a hand out."""

from bluke_agents.baselines.heuristic import sensible_action
from bluke_env.engine.bits import lowest
from bluke_env.engine.cards import BLUKES, cards_above, suit_cards, suit_of
from bluke_env.engine.hidden import unseen_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.moves import apply_action
from bluke_env.engine.rng import random_below
from bluke_env.engine.state import HAND_OVER, MAX_PLAYERS, PLAYING, Table
from bluke_env.engine.tricks import playable_cards, winning_cards

_LEADS_LOW, _SPENDS_BLUKES = 1, 2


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
def play_out(table: Table, searcher: int) -> None:
    """Finish the hand by the heuristic's rules. The other seats may have other habits, so theirs vary."""
    habits = random_below(table, 1 << 2 * MAX_PLAYERS) & ~(0b11 << 2 * searcher)
    while table.phase != HAND_OVER:
        action = sensible_action(table)
        if table.phase == PLAYING:
            action = _by_habit(table, action, habits >> 2 * table.seat)
        apply_action(table, action)


@compiled
def _by_habit(table: Table, card: int, habits: int) -> int:
    hand = table.hands[table.seat]
    if table.trick_size == 0:
        suit = hand & suit_cards(suit_of(card))
        is_beatable = unseen_cards(table, table.seat) & cards_above(card)
        return lowest(suit) if habits & _LEADS_LOW and is_beatable else card
    winners = winning_cards(table)
    spends_bluke = habits & _SPENDS_BLUKES and hand & winners & BLUKES and not winners >> card & 1
    return lowest(hand & winners & BLUKES) if spends_bluke else card
