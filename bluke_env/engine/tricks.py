"""Following suit and winning tricks."""

import numpy as np

from bluke_env.engine.bits import either, unsigned, within
from bluke_env.engine.cards import (
    ALL_CARDS,
    BLUKES,
    LOW_BLUKE,
    NO_CARD,
    NO_SUIT,
    NUM_CARDS,
    cards_above,
    suit_cards,
    suit_of,
)
from bluke_env.engine.jit import compiled
from bluke_env.engine.seats import seat_after
from bluke_env.engine.state import HAND_OVER, MAX_PLAYERS, Table


def _beating(card: int, trump: int) -> int:
    if card >= LOW_BLUKE:
        return BLUKES & (-2 << card)
    trumps = 0 if suit_of(card) == trump else suit_cards(trump)
    return BLUKES | trumps | cards_above(card)


_SUITS = range(NO_SUIT + 1)
_SUIT_CARDS = np.array([suit_cards(suit) for suit in _SUITS], np.int64)
_BEATING = np.array([[_beating(card, trump) for card in range(NUM_CARDS)] for trump in _SUITS], np.int64)


@compiled
def _led_cards(table: Table) -> int:
    return _SUIT_CARDS[unsigned(table.led_suit)]


@compiled
def playable_cards(table: Table, hand: int) -> int:
    """The cards of `hand` that may go on the current trick."""
    following = hand & _led_cards(table)
    return either(following, following | (hand & BLUKES), hand)


@compiled
def cards_beating(card: int, trump: int) -> int:
    """The cards that take a trick from `card`, the best one in it so far."""
    return _BEATING[unsigned(trump), unsigned(card)]


@compiled
def winning_cards(table: Table) -> int:
    """The cards that would be best in the current trick if played now."""
    return cards_beating(table.best_card, table.trump) if table.trick_size else ALL_CARDS


@compiled
def trick_cards(table: Table) -> int:
    cards = 0
    for back in range(1, MAX_PLAYERS):  # a loop of varying length would mispredict
        is_in_trick = back <= table.trick_size
        cards |= is_in_trick << table.play_cards[unsigned((table.play_count - back) * is_in_trick)]
    return cards


@compiled
def tricks_left(table: Table) -> int:
    """The tricks not yet won in this hand, the current one included."""
    return table.hand_size - table.tricks[0] - table.tricks[1] - table.tricks[2] - table.tricks[3]


@compiled
def play_card(table: Table, card: int) -> None:
    seat, position = table.seat, table.trick_size
    _lay_card(table, seat, card)
    if position == 0:
        _lead(table, seat, card)
    else:
        _follow(table, seat, card)
    table.trick_size = position + 1
    table.seat = seat_after(table, seat, 1)
    if position + 1 == table.players:
        _finish_trick(table)


@compiled
def _lay_card(table: Table, seat: int, card: int) -> None:
    turn = table.play_count
    table.hands[within(seat, MAX_PLAYERS)] &= ~(1 << card)
    table.played[within(seat, MAX_PLAYERS)] |= 1 << card
    table.play_cards[within(turn, 64)], table.play_seats[within(turn, 64)] = card, seat
    table.play_count = turn + 1


@compiled
def _lead(table: Table, seat: int, card: int) -> None:
    table.led_suit = either(table.bluke_leads_trump and card >= LOW_BLUKE, table.trump, suit_of(card))
    table.best_card, table.best_seat = card, seat


@compiled
def _follow(table: Table, seat: int, card: int) -> None:
    led_cards = _led_cards(table)
    # A Bluke may always be played, so it shows no void.
    table.voids[within(seat, MAX_PLAYERS)] |= either((led_cards | BLUKES) >> card & 1, 0, led_cards)
    takes_lead = cards_beating(table.best_card, table.trump) >> card & 1
    table.best_card = either(takes_lead, card, table.best_card)
    table.best_seat = either(takes_lead, seat, table.best_seat)


@compiled
def _finish_trick(table: Table) -> None:
    table.tricks[within(table.best_seat, MAX_PLAYERS)] += 1
    table.seat = table.best_seat
    clear_trick(table)
    if table.play_count == table.players * table.hand_size:
        table.phase = HAND_OVER


@compiled
def clear_trick(table: Table) -> None:
    table.trick_size = 0
    table.led_suit = NO_SUIT
    table.best_card = NO_CARD
    table.best_seat = table.seat
