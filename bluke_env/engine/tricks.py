"""Following suit and winning tricks."""

from bluke_env.engine.cards import (
    ALL_CARDS,
    BLUKES,
    LOW_BLUKE,
    NO_CARD,
    NO_SUIT,
    cards_above,
    suit_cards,
    suit_of,
)
from bluke_env.engine.jit import compiled
from bluke_env.engine.seats import seat_after
from bluke_env.engine.state import HAND_OVER, Table


@compiled
def playable_cards(table: Table, hand: int) -> int:
    """The cards of `hand` that may go on the current trick."""
    following = hand & suit_cards(table.led_suit)
    return following | (hand & BLUKES) if following else hand


@compiled
def cards_beating(card: int, trump: int) -> int:
    """The cards that take a trick from `card`, the best one in it so far."""
    if card >= LOW_BLUKE:
        return BLUKES & (-2 << card)
    trumps = 0 if suit_of(card) == trump else suit_cards(trump)
    return BLUKES | trumps | cards_above(card)


@compiled
def winning_cards(table: Table) -> int:
    """The cards that would be best in the current trick if played now."""
    return cards_beating(table.best_card, table.trump) if table.trick_size else ALL_CARDS


@compiled
def trick_cards(table: Table) -> int:
    cards = 0
    for index in range(table.play_count - table.trick_size, table.play_count):
        cards |= 1 << table.play_cards[index]
    return cards


@compiled
def tricks_left(table: Table) -> int:
    """The tricks not yet won in this hand, the current one included."""
    return table.hand_size - table.tricks[0] - table.tricks[1] - table.tricks[2] - table.tricks[3]


@compiled
def play_card(table: Table, card: int) -> None:
    seat, bit = table.seat, 1 << card
    table.hands[seat] &= ~bit
    table.played[seat] |= bit
    table.play_cards[table.play_count] = card
    table.play_seats[table.play_count] = seat
    table.play_count += 1

    if table.trick_size == 0:
        table.led_suit = table.trump if card >= LOW_BLUKE and table.bluke_leads_trump else suit_of(card)
    # A Bluke may always be played, so it shows no void.
    led_cards = suit_cards(table.led_suit)
    table.voids[seat] |= 0 if bit & (led_cards | BLUKES) else led_cards
    takes_lead = bit & winning_cards(table)
    table.best_card = card if takes_lead else table.best_card
    table.best_seat = seat if takes_lead else table.best_seat

    table.trick_size += 1
    table.seat = seat_after(table, seat, 1)
    if table.trick_size == table.players:
        _finish_trick(table)


@compiled
def _finish_trick(table: Table) -> None:
    table.tricks[table.best_seat] += 1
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
