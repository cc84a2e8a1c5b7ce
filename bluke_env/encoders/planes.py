"""Planes of 4 × 15 for convolutions: a row for each suit, a column for each rank and each Bluke."""

from bluke_env.encoders.base import CompiledEncoder
from bluke_env.encoders.compact import score_bits
from bluke_env.encoders.layout import Field, Layout
from bluke_env.encoders.suits import first_suit, relabel_cards
from bluke_env.encoders.writing import prefetch_ahead, write_bits
from bluke_env.engine.bits import below, unsigned
from bluke_env.engine.cards import LOW_BLUKE, NUM_RANKS, NUM_SUITS, suit_cards
from bluke_env.engine.deal import turned_cards
from bluke_env.engine.hidden import unseen_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.memory import place_on_stage, stream_row
from bluke_env.engine.seats import seat_or_spare, steps_between
from bluke_env.engine.state import HAND_OVER, MAX_PLAYERS, Array, Table, TableArray
from bluke_env.engine.tricks import trick_cards

_COLUMNS = NUM_RANKS + 2
_PLANE = (NUM_SUITS, _COLUMNS)
_AREA = NUM_SUITS * _COLUMNS
_FIRST_COLUMN = sum(1 << _COLUMNS * suit for suit in range(NUM_SUITS))

_FIELDS = (
    Field("hand", _PLANE, "the cards held"),
    Field("turned_card", _PLANE, "the turned card"),
    Field("trick", _PLANE, "the cards in the unfinished trick"),
    Field("unseen", _PLANE, "the cards in other hands or undealt"),
    Field("trump", _PLANE, "the trump suit's cards"),
    Field("led_suit", _PLANE, "the cards of the suit to follow"),
    Field("played", (MAX_PLAYERS, *_PLANE), "the cards each seat has played this hand"),
    Field("voids", (MAX_PLAYERS, *_PLANE), "the cards of the suits each seat has failed to follow"),
    Field("bids", _PLANE, "a row for each seat: its bid as a count"),
    Field("tricks_won", _PLANE, "a row for each seat: its tricks as a count"),
    Field("roles", _PLANE, "a row for each seat; columns 0 to 3: in use, dealer, to act, winning the trick"),
    Field(
        "scores",
        (2, *_PLANE),
        "a row for each seat, over both planes: 1 if negative, then the size in binary",
    ),
    Field("match", _PLANE, "rows: hand size as a count; cutting, bidding or playing; hands left in binary"),
)
LAYOUT = Layout(*_FIELDS, shape=(sum(field.size for field in _FIELDS) // _AREA, *_PLANE))
_AT, _SIZE = LAYOUT.offsets(), LAYOUT.size


@compiled
def _write_cards(row: Array, start: int, cards: int, first: int) -> None:
    """The Blukes belong to no suit, so they show in every row."""
    cards = relabel_cards(cards, first)
    plane = (cards >> LOW_BLUKE << NUM_RANKS) * _FIRST_COLUMN
    for suit in range(NUM_SUITS):
        plane |= (cards & suit_cards(suit)) << (_COLUMNS - NUM_RANKS) * suit
    write_bits(row, start, plane, _AREA)


@compiled
def _write_seats(table: Table, observer: int, first: int, row: Array) -> None:
    bids = tricks = low_scores = high_scores = 0
    for steps in range(MAX_PLAYERS):
        seat, line = unsigned(seat_or_spare(table, observer, steps)), steps * _COLUMNS
        _write_cards(row, _AT.played + steps * _AREA, table.played[seat], first)
        _write_cards(row, _AT.voids + steps * _AREA, table.voids[seat], first)
        score = score_bits(table.scores[seat])
        bids |= below(table.bids[seat]) << line
        tricks |= below(table.tricks[seat]) << line
        low_scores |= (score & below(_COLUMNS)) << line
        high_scores |= score >> _COLUMNS << line
    write_bits(row, _AT.bids, bids, _AREA)
    write_bits(row, _AT.tricks_won, tricks, _AREA)
    write_bits(row, _AT.scores, low_scores, _AREA)
    write_bits(row, _AT.scores + _AREA, high_scores, _AREA)


@compiled
def _roles(table: Table, seat: int) -> int:
    bits = _FIRST_COLUMN & below(table.players * _COLUMNS)
    bits |= 2 << _COLUMNS * steps_between(table, seat, table.dealer)
    bits |= 4 * (table.phase < HAND_OVER) << _COLUMNS * steps_between(table, seat, table.seat)
    return bits | 8 * (table.trick_size > 0) << _COLUMNS * steps_between(table, seat, table.best_seat)


@compiled
def _write_planes(table: Table, seat: int, canonical: bool, row: Array) -> None:
    first = first_suit(table, canonical)
    _write_cards(row, _AT.hand, table.hands[seat], first)
    _write_cards(row, _AT.turned_card, turned_cards(table), first)
    _write_cards(row, _AT.trick, trick_cards(table), first)
    _write_cards(row, _AT.unseen, unseen_cards(table, seat), first)
    _write_cards(row, _AT.trump, suit_cards(table.trump), first)
    _write_cards(row, _AT.led_suit, suit_cards(table.led_suit), first)
    _write_seats(table, seat, first, row)
    write_bits(row, _AT.roles, _roles(table, seat), _AREA)
    phase, hands_left = 1 << table.phase & 0b111, table.num_hands - table.hand_index - 1
    write_bits(row, _AT.match, below(table.hand_size) | phase << _COLUMNS | hands_left << 2 * _COLUMNS, _AREA)


@compiled
def _fill_planes(tables: TableArray, rows: Array, seats: Array, canonical: bool, out: Array) -> None:
    for index in range(len(rows)):
        prefetch_ahead(tables, rows[index], out, index, _SIZE)
        _write_planes(tables[rows[index]], seats[index], canonical, out[index])


@compiled
def _stream_planes(
    tables: TableArray, rows: Array, seats: Array, canonical: bool, out: Array, stage: Array
) -> None:
    for index in range(len(rows)):
        _write_planes(tables[rows[index]], seats[index], canonical, stage[place_on_stage(out, index) :])
        stream_row(stage, out, index)


class PlanesEncoder(CompiledEncoder):
    name = "planes"
    version = 0
    layout = LAYOUT
    _fill = staticmethod(_fill_planes)
    _stream = staticmethod(_stream_planes)
