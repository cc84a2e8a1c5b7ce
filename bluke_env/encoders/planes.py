"""Planes of 4 × 15 for convolutions: a row for each suit, a column for each rank and each Bluke."""

from bluke_env.encoders.base import CompiledEncoder
from bluke_env.encoders.compact import score_bits
from bluke_env.encoders.layout import Field, Layout
from bluke_env.encoders.suits import first_suit, relabel_cards
from bluke_env.encoders.writing import write_bits
from bluke_env.engine.bits import below
from bluke_env.engine.cards import LOW_BLUKE, NUM_RANKS, NUM_SUITS, ONE_SUIT, suit_cards
from bluke_env.engine.deal import turned_cards
from bluke_env.engine.hidden import unseen_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.seats import seat_or_spare
from bluke_env.engine.state import HAND_OVER, MAX_PLAYERS, Array, Table, TableArray
from bluke_env.engine.tricks import trick_cards

_COLUMNS = NUM_RANKS + 2
_PLANE = (NUM_SUITS, _COLUMNS)
_AREA = NUM_SUITS * _COLUMNS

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
_AT = LAYOUT.offsets()


@compiled
def _write_cards(row: Array, start: int, cards: int, first: int) -> None:
    """The Blukes belong to no suit, so they show in every row."""
    cards = relabel_cards(cards, first)
    plane = 0
    for suit in range(NUM_SUITS):
        plane |= (cards >> NUM_RANKS * suit & ONE_SUIT | cards >> LOW_BLUKE << NUM_RANKS) << _COLUMNS * suit
    write_bits(row, start, plane, _AREA)


@compiled
def _write_seat(table: Table, seat: int, steps: int, first: int, row: Array) -> None:
    _write_cards(row, _AT.played + steps * _AREA, table.played[seat], first)
    _write_cards(row, _AT.voids + steps * _AREA, table.voids[seat], first)
    to_act = seat == table.seat and table.phase < HAND_OVER
    winning = seat == table.best_seat and table.trick_size > 0
    roles = (seat < table.players) | (seat == table.dealer) << 1 | to_act << 2 | winning << 3
    line, score = steps * _COLUMNS, score_bits(table.scores[seat])
    write_bits(row, _AT.bids + line, below(table.bids[seat]), _COLUMNS)
    write_bits(row, _AT.tricks_won + line, below(table.tricks[seat]), _COLUMNS)
    write_bits(row, _AT.roles + line, roles, _COLUMNS)
    write_bits(row, _AT.scores + line, score, _COLUMNS)
    write_bits(row, _AT.scores + _AREA + line, score >> _COLUMNS, _COLUMNS)


@compiled
def _fill_planes(tables: TableArray, rows: Array, seats: Array, canonical: bool, out: Array) -> None:
    for index in range(len(rows)):
        table, seat, row = tables[rows[index]], seats[index], out[index]
        first = first_suit(table, canonical)
        _write_cards(row, _AT.hand, table.hands[seat], first)
        _write_cards(row, _AT.turned_card, turned_cards(table), first)
        _write_cards(row, _AT.trick, trick_cards(table), first)
        _write_cards(row, _AT.unseen, unseen_cards(table, seat), first)
        _write_cards(row, _AT.trump, suit_cards(table.trump), first)
        _write_cards(row, _AT.led_suit, suit_cards(table.led_suit), first)
        for steps in range(MAX_PLAYERS):
            _write_seat(table, seat_or_spare(table, seat, steps), steps, first, row)
        phase, hands_left = 1 << table.phase & 0b111, table.num_hands - table.hand_index - 1
        write_bits(
            row, _AT.match, below(table.hand_size) | phase << _COLUMNS | hands_left << 2 * _COLUMNS, _AREA
        )


class PlanesEncoder(CompiledEncoder):
    name = "planes"
    version = 0
    layout = LAYOUT
    _fill = staticmethod(_fill_planes)
