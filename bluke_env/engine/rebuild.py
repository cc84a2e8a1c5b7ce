"""Rebuilding a table from what one seat says that it knows, which may be anything at all."""

from bluke_env.engine.actions import bid_action
from bluke_env.engine.bits import count
from bluke_env.engine.cards import ALL_CARDS, NO_CARD, NUM_CARDS
from bluke_env.engine.deal import clear_hand, turn_up, turned_cards
from bluke_env.engine.hidden import cards_held, unseen_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.moves import apply_action, first_action, is_legal, legal_choices
from bluke_env.engine.scoring import MAX_SCORE, points
from bluke_env.engine.state import (
    BIDDING,
    HAND_OVER,
    MAX_HAND_SIZE,
    NO_BID,
    PLAYING,
    Array,
    Table,
    TableArray,
)

FAULTS = (
    "",
    "seat, dealer and scorekeeper must be seats of its rules",
    "hand_index must be a hand of its rules, and the last one once all cards are played",
    "turned_card must be a card of the deck, or None before a cut",
    "bids must be from 1 to the size of the hand, and made in turn once a card is turned",
    "hand, plays and turned_card must be different cards of the deck",
    "hand and the seat's own plays must add up to the size of the hand",
    "plays must be made in turn, after all the bids, and follow suit where they can",
    "plays leave the other seats no cards that they could hold",
    "scores are larger than a match can reach",
)
_SOUND, _SEATS, _HAND_INDEX, _TURNED, _BIDS, _CARDS, _HAND, _PLAYS, _VOIDS, _SCORES = range(len(FAULTS))

_HEAD = 6


@compiled
def rebuild(tables: TableArray, numbers: Array) -> int:
    """Fill a blank table, and return an index into `FAULTS`.

    `numbers` holds the seat, hand index, dealer, scorekeeper, turned card and number of plays; then the
    bids and the scores by seat, the plays' seats, the plays' cards, and the cards held.
    """
    table = tables[0]
    seat, hand_index, dealer, scorekeeper = numbers[0], numbers[1], numbers[2], numbers[3]
    if min(seat, dealer, scorekeeper) < 0 or max(seat, dealer, scorekeeper) >= table.players:
        return _SEATS
    if not 0 <= hand_index < table.num_hands:
        return _HAND_INDEX
    table.hand_index, table.dealer, table.scorekeeper = hand_index, dealer, scorekeeper
    clear_hand(table)
    turned, plays, scores_at = numbers[4], numbers[5], _HEAD + table.players
    seats_at = scores_at + table.players
    if _in_deck(table, turned):
        turn_up(table, turned)
    elif turned != NO_CARD or not table.asks_for_cut:
        return _TURNED
    if not _place_bids(table, numbers[_HEAD:scores_at]):
        return _BIDS
    fault = _play_cards(table, seat, numbers[seats_at : seats_at + plays], numbers[seats_at + plays :])
    if fault:
        return fault
    if table.phase == HAND_OVER and hand_index + 1 < table.num_hands:
        return _HAND_INDEX
    if not _can_deal_unseen(table, seat):
        return _VOIDS
    return _SOUND if _set_scores(table, numbers[scores_at:seats_at]) else _SCORES


@compiled
def consequences(tables: TableArray) -> tuple[int, ...]:
    """What follows from a view's moves: phase, seat, hand size, trump, led suit, legal actions, tricks."""
    table = tables[0]
    state = table.phase, table.seat, table.hand_size, table.trump, table.led_suit
    tricks = table.tricks[0], table.tricks[1], table.tricks[2], table.tricks[3]
    return state + (first_action(table), legal_choices(table)) + tricks  # noqa: RUF005


@compiled
def _in_deck(table: Table, card: int) -> bool:
    return 0 <= card < NUM_CARDS and table.full_deck >> card & 1 == 1


@compiled
def _place_bids(table: Table, bids: Array) -> bool:
    while table.phase == BIDDING and 0 < bids[table.seat] <= table.hand_size:
        apply_action(table, bid_action(bids[table.seat]))
    placed = True
    for seat in range(table.players):
        placed &= bids[seat] == NO_BID or table.bids[seat] != NO_BID
    return placed


@compiled
def _play_cards(table: Table, viewer: int, seats: Array, cards: Array) -> int:
    """`cards` holds those played by `seats`, and then the viewer's hand."""
    seen, dealt = turned_cards(table), 0
    for index in range(len(cards)):
        if not _in_deck(table, cards[index]) or seen >> cards[index] & 1:
            return _CARDS
        seen |= 1 << cards[index]
        if index >= len(seats) or seats[index] == viewer:
            dealt |= 1 << cards[index]
    if count(dealt) != table.hand_size:
        return _HAND
    table.hands[viewer] = dealt
    for index in range(len(seats)):
        seat, card = seats[index], cards[index]
        if table.phase != PLAYING or seat != table.seat or table.voids[seat] >> card & 1:
            return _PLAYS
        if seat == viewer and not is_legal(table, card):
            return _PLAYS
        apply_action(table, card)
    return _SOUND


@compiled
def _can_deal_unseen(table: Table, viewer: int) -> bool:
    """By Hall's theorem: each group of the other seats must have enough cards outside its shared voids."""
    unseen = unseen_cards(table, viewer)
    for group in range(1, 1 << table.players):
        held, barred = 0, ALL_CARDS
        for seat in range(table.players):
            if seat != viewer and group >> seat & 1:
                held, barred = held + cards_held(table, seat), barred & table.voids[seat]
        if held > count(unseen & ~barred):
            return False
    return True


@compiled
def _set_scores(table: Table, scores: Array) -> bool:
    # A batch may take a match up with any scores to `MAX_SCORE`.
    most = MAX_SCORE + (table.hand_index + 1) * points(MAX_HAND_SIZE, MAX_HAND_SIZE, False)
    for seat in range(table.players):
        if not -most <= scores[seat] <= most:
            return False
        table.scores[seat] = scores[seat]
    return True
