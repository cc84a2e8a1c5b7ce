"""Canonical suits: trump becomes suit 0 and the other suits keep their order."""

from dataclasses import replace

from bluke_env.engine.bits import below, either
from bluke_env.engine.cards import LOW_BLUKE, NO_SUIT, NUM_RANKS, ONE_SUIT, suit_of
from bluke_env.engine.jit import compiled
from bluke_env.engine.state import Array, Table, TableArray
from bluke_env.view import PlayerView


@compiled
def first_suit(table: Table, canonical: bool) -> int:
    """The suit that is relabelled as 0. With 0 itself, nothing moves."""
    return table.trump if canonical and table.trump != NO_SUIT else 0


@compiled
def relabel_suit(suit: int, first: int) -> int:
    return either(suit == first, 0, suit + (suit < first)) if first else suit


@compiled
def relabel_action(action: int, first: int) -> int:
    if not 0 <= action < LOW_BLUKE:
        return action
    return action + NUM_RANKS * (relabel_suit(suit_of(action), first) - suit_of(action))


@compiled
def relabel_cards(cards: int, first: int) -> int:
    if not first:
        return cards
    start = NUM_RANKS * first
    earlier_suits, later_cards = cards & below(start), cards & ~below(start + NUM_RANKS)
    return (cards >> start & ONE_SUIT) | earlier_suits << NUM_RANKS | later_cards


@compiled
def plain_action(action: int, first: int) -> int:
    """The inverse of `relabel_action`."""
    if not 0 <= action < NUM_RANKS * (first + 1):
        return action
    return action + NUM_RANKS * first if action < NUM_RANKS else action - NUM_RANKS


@compiled
def fill_plain_actions(tables: TableArray, rows: Array, actions: Array, plain: Array) -> None:
    for index in range(len(rows)):
        plain[index] = plain_action(actions[index], first_suit(tables[rows[index]], True))


@compiled
def relabel_actions(tables: TableArray, actions: Array) -> None:
    for row in range(len(tables)):
        actions[row] = relabel_action(actions[row], first_suit(tables[row], True))


def canonical_view(view: PlayerView) -> PlayerView:
    first = view.trump
    if not first:
        return view
    assert view.turned_card is not None
    return replace(
        view,
        hand=tuple(sorted(relabel_action(card, first) for card in view.hand)),
        turned_card=relabel_action(view.turned_card, first),
        trump=0,
        plays=tuple((seat, relabel_action(card, first)) for seat, card in view.plays),
        led_suit=None if view.led_suit is None else relabel_suit(view.led_suit, first),
        legal_actions=tuple(sorted(relabel_action(action, first) for action in view.legal_actions)),
    )
