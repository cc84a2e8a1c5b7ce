"""The default observation: the position as it stands, without the order of earlier tricks."""

from typing import Any

from bluke_env.encoders.base import CompiledEncoder
from bluke_env.encoders.layout import Field, Layout
from bluke_env.encoders.suits import first_suit, relabel_cards, relabel_suit
from bluke_env.encoders.writing import fill_mask, prefetch_ahead, write_bits
from bluke_env.engine.bits import below, either, extract, unsigned
from bluke_env.engine.cards import NUM_CARDS, NUM_SUITS, TWOS
from bluke_env.engine.deal import turned_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.memory import place_on_stage, stream_row
from bluke_env.engine.seats import seat_or_spare, steps_between
from bluke_env.engine.state import HAND_OVER, MAX_HAND_SIZE, MAX_PLAYERS, Array, Table, TableArray
from bluke_env.engine.tricks import trick_cards

_SCORE_BITS = 17
_HANDS_LEFT_BITS = 9
_LEAD_LEVELS, _LEAD_STEP = 15, 20

LAYOUT = Layout(
    Field("hand", (NUM_CARDS,), "the cards held"),
    Field("turned_card", (NUM_CARDS,), "the turned card; empty until the cut"),
    Field("trick", (NUM_CARDS,), "the cards in the unfinished trick"),
    Field(
        "played", (MAX_PLAYERS, NUM_CARDS), "the cards each seat has played this hand, that trick included"
    ),
    Field("voids", (MAX_PLAYERS, NUM_SUITS), "the suits each seat has failed to follow"),
    Field("bids", (MAX_PLAYERS, MAX_HAND_SIZE), "each seat's bid as a count; empty before it bids"),
    Field("tricks_won", (MAX_PLAYERS, MAX_HAND_SIZE), "each seat's tricks as a count"),
    Field("scores", (MAX_PLAYERS, _SCORE_BITS), "each seat's total: 1 if negative, then its size in binary"),
    Field("tricks_needed", (MAX_HAND_SIZE,), "the observer's bid less its tricks, as a count"),
    Field("hand_size", (MAX_HAND_SIZE,), "the cards dealt to each seat, as a count"),
    Field("trump", (NUM_SUITS,), "the trump suit; empty for no trump"),
    Field("led_suit", (NUM_SUITS,), "the suit to follow; empty if any card may be played"),
    Field("phase", (3,), "cutting, bidding or playing; empty once the match is over"),
    Field("seats", (MAX_PLAYERS,), "the seats in use"),
    Field("dealer", (MAX_PLAYERS,), "the dealer"),
    Field("to_act", (MAX_PLAYERS,), "the seat to act"),
    Field("winning", (MAX_PLAYERS,), "the seat with the best card in the unfinished trick"),
    Field(
        "lead",
        (_LEAD_LEVELS,),
        "whether the observer leads the best other total by −140, −120, … 140 or more",
    ),
    Field("hands_left", (_HANDS_LEFT_BITS,), "the hands after this one, in binary"),
)
_AT, _SIZE = LAYOUT.offsets(), LAYOUT.size
_VOID_BITS, _COUNT_BITS, _THREE_SCORES = MAX_PLAYERS * NUM_SUITS, MAX_PLAYERS * MAX_HAND_SIZE, 3 * _SCORE_BITS
_LAST_SCORE = _AT.scores + _THREE_SCORES
_HAND_BITS, _MATCH_BITS = _AT.seats - _LAST_SCORE, LAYOUT.size - _AT.seats


@compiled
def write_compact(table: Table, seat: int, first: int, row: Array) -> None:
    """Narrow fields are joined before they are written, since a write costs about the same at any width."""
    a, b, c, d = unsigned(seat), _other(table, seat, 1), _other(table, seat, 2), _other(table, seat, 3)
    write_bits(row, _AT.hand, relabel_cards(table.hands[a], first), NUM_CARDS)
    write_bits(row, _AT.turned_card, relabel_cards(turned_cards(table), first), NUM_CARDS)
    write_bits(row, _AT.trick, relabel_cards(trick_cards(table), first), NUM_CARDS)
    voids = 0
    for steps, other in enumerate((a, b, c, d)):
        write_bits(row, _AT.played + steps * NUM_CARDS, relabel_cards(table.played[other], first), NUM_CARDS)
        voids |= extract(relabel_cards(table.voids[other], first), TWOS) << steps * NUM_SUITS
    write_bits(row, _AT.voids, voids, _VOID_BITS)
    bids, tricks = table.bids, table.tricks
    write_bits(row, _AT.bids, _counts(bids[a], bids[b], bids[c], bids[d]), _COUNT_BITS)
    write_bits(row, _AT.tricks_won, _counts(tricks[a], tricks[b], tricks[c], tricks[d]), _COUNT_BITS)
    scores = table.scores[a], table.scores[b], table.scores[c], table.scores[d]
    three = score_bits(scores[0]) | score_bits(scores[1]) << _SCORE_BITS
    write_bits(row, _AT.scores, three | score_bits(scores[2]) << 2 * _SCORE_BITS, _THREE_SCORES)
    write_bits(row, _LAST_SCORE, score_bits(scores[3]) | _hand_fields(table, seat, first), _HAND_BITS)
    write_bits(row, _AT.seats, _roles(table, seat) | _match_fields(table, scores), _MATCH_BITS)


@compiled
def _other(table: Table, seat: int, steps: int) -> Any:
    return unsigned(seat_or_spare(table, seat, steps))


@compiled
def _counts(a: int, b: int, c: int, d: int) -> int:
    """`below` of each, side by side."""
    width = MAX_HAND_SIZE
    starts = 1 | 1 << width | 1 << 2 * width | 1 << 3 * width
    return (1 << a) + (1 << width << b) + (1 << 2 * width << c) + (1 << 3 * width << d) - starts


@compiled
def _hand_fields(table: Table, seat: int, first: int) -> int:
    """The fields from `tricks_needed` to `phase`, which follow the last score."""
    start, needed = _LAST_SCORE, max(table.bids[unsigned(seat)] - table.tricks[unsigned(seat)], 0)
    bits = below(needed) << _AT.tricks_needed - start
    bits |= below(table.hand_size) << _AT.hand_size - start
    bits |= _one_hot(relabel_suit(table.trump, first), NUM_SUITS) << _AT.trump - start
    bits |= _one_hot(relabel_suit(table.led_suit, first), NUM_SUITS) << _AT.led_suit - start
    return bits | _one_hot(table.phase, HAND_OVER) << _AT.phase - start


@compiled
def _roles(table: Table, seat: int) -> int:
    """The fields from `seats` to `winning`."""
    start, bits = _AT.seats, below(table.players)
    bits |= 1 << _AT.dealer - start + steps_between(table, seat, table.dealer)
    bits |= (table.phase < HAND_OVER) << _AT.to_act - start + steps_between(table, seat, table.seat)
    return bits | (table.trick_size > 0) << _AT.winning - start + steps_between(table, seat, table.best_seat)


@compiled
def _one_hot(value: int, width: int) -> int:
    """Empty for a value past the width."""
    return 1 << value & below(width)


@compiled
def _match_fields(table: Table, scores: tuple[int, int, int, int]) -> int:
    """`lead` and `hands_left`, which follow those. The scores begin with the observer's."""
    own, a, b, c = scores
    lead = own - max(a, either(table.players > 2, b, a), either(table.players > 3, c, a))
    level = min(max(lead + (_LEAD_LEVELS // 2 + 1) * _LEAD_STEP, 0), _LEAD_LEVELS * _LEAD_STEP) // _LEAD_STEP
    return (below(level) | table.num_hands - table.hand_index - 1 << _LEAD_LEVELS) << _AT.lead - _AT.seats


@compiled
def score_bits(score: int) -> int:
    return abs(score) << 1 | (score < 0)


@compiled
def _write(table: Table, seat: int, canonical: bool, row: Array) -> None:
    if canonical:
        write_compact(table, seat, first_suit(table, True), row)
    else:  # compiled apart, with no relabelling left in it
        write_compact(table, seat, 0, row)


@compiled
def _fill_compact(tables: TableArray, rows: Array, seats: Array, canonical: bool, out: Array) -> None:
    for index in range(len(rows)):
        prefetch_ahead(tables, rows[index], out, index, _SIZE)
        _write(tables[unsigned(rows[index])], seats[index], canonical, out[index])


@compiled
def _stream_compact(
    tables: TableArray, rows: Array, seats: Array, canonical: bool, out: Array, stage: Array
) -> None:
    for index in range(len(rows)):
        _write(tables[unsigned(rows[index])], seats[index], canonical, stage[place_on_stage(out, index) :])
        stream_row(stage, out, index)


@compiled
def _observe_compact(
    tables: TableArray, seat: int, canonical: bool, scratch: Array, observation: Array, mask: Array
) -> None:
    """In one call, since a call from Python costs ten times the work."""
    fill_mask(tables, seat, canonical, mask)
    write_compact(tables[0], seat, first_suit(tables[0], canonical), scratch[0])
    for index in range(len(observation)):
        observation[index] = scratch[0, index]


class CompactEncoder(CompiledEncoder):
    name = "compact"
    version = 0
    layout = LAYOUT
    _fill = staticmethod(_fill_compact)
    _observe = staticmethod(_observe_compact)
    _stream = staticmethod(_stream_compact)
