"""The default observation: the position as it stands, without the order of earlier tricks."""

from bluke_env.encoders.base import CompiledEncoder
from bluke_env.encoders.layout import Field, Layout
from bluke_env.encoders.suits import first_suit, relabel_cards, relabel_suit
from bluke_env.encoders.writing import thermometer, write_bits
from bluke_env.engine.bits import below
from bluke_env.engine.cards import NO_SUIT, NUM_CARDS, NUM_RANKS, NUM_SUITS
from bluke_env.engine.deal import turned_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.seats import seat_after, seat_or_spare, steps_between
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
_AT = LAYOUT.offsets()
_VOID_BITS, _COUNT_BITS = MAX_PLAYERS * NUM_SUITS, MAX_PLAYERS * MAX_HAND_SIZE
_HAND_BITS, _MATCH_BITS = _AT.lead - _AT.tricks_needed, LAYOUT.size - _AT.lead


@compiled
def write_compact(table: Table, seat: int, first: int, row: Array) -> None:
    """Narrow fields are joined before they are written, since a write costs about the same at any width."""
    write_bits(row, _AT.hand, relabel_cards(table.hands[seat], first), NUM_CARDS)
    write_bits(row, _AT.turned_card, relabel_cards(turned_cards(table), first), NUM_CARDS)
    write_bits(row, _AT.trick, relabel_cards(trick_cards(table), first), NUM_CARDS)

    voids = bids = tricks = 0
    for steps in range(MAX_PLAYERS):
        other = seat_or_spare(table, seat, steps)
        write_bits(row, _AT.played + steps * NUM_CARDS, relabel_cards(table.played[other], first), NUM_CARDS)
        write_bits(row, _AT.scores + steps * _SCORE_BITS, score_bits(table.scores[other]), _SCORE_BITS)
        voids |= _suits_in(relabel_cards(table.voids[other], first)) << steps * NUM_SUITS
        bids |= below(table.bids[other]) << steps * MAX_HAND_SIZE
        tricks |= below(table.tricks[other]) << steps * MAX_HAND_SIZE
    write_bits(row, _AT.voids, voids, _VOID_BITS)
    write_bits(row, _AT.bids, bids, _COUNT_BITS)
    write_bits(row, _AT.tricks_won, tricks, _COUNT_BITS)
    write_bits(row, _AT.tricks_needed, _hand_fields(table, seat, first), _HAND_BITS)
    write_bits(row, _AT.lead, _match_fields(table, seat), _MATCH_BITS)


@compiled
def _hand_fields(table: Table, seat: int, first: int) -> int:
    """The fields from `tricks_needed` to `winning`."""
    start = _AT.tricks_needed
    bits = thermometer(table.bids[seat] - table.tricks[seat], MAX_HAND_SIZE)
    bits |= below(table.hand_size) << _AT.hand_size - start
    bits |= (table.trump != NO_SUIT) << _AT.trump - start + relabel_suit(table.trump, first)
    bits |= (table.led_suit != NO_SUIT) << _AT.led_suit - start + relabel_suit(table.led_suit, first)
    bits |= (table.phase < HAND_OVER) << _AT.phase - start + table.phase
    bits |= below(table.players) << _AT.seats - start
    bits |= 1 << _AT.dealer - start + steps_between(table, seat, table.dealer)
    bits |= (table.phase < HAND_OVER) << _AT.to_act - start + steps_between(table, seat, table.seat)
    return bits | (table.trick_size > 0) << _AT.winning - start + steps_between(table, seat, table.best_seat)


@compiled
def _match_fields(table: Table, seat: int) -> int:
    """`lead` and `hands_left`."""
    best_other_score = table.scores[seat_after(table, seat, 1)]
    for steps in range(2, MAX_PLAYERS):
        if steps < table.players:
            best_other_score = max(best_other_score, table.scores[seat_after(table, seat, steps)])
    level = (table.scores[seat] - best_other_score) // _LEAD_STEP + _LEAD_LEVELS // 2 + 1
    return thermometer(level, _LEAD_LEVELS) | table.num_hands - table.hand_index - 1 << _LEAD_LEVELS


@compiled
def score_bits(score: int) -> int:
    return abs(score) << 1 | (score < 0)


@compiled
def _suits_in(whole_suits: int) -> int:
    suits = 0
    for suit in range(NUM_SUITS):
        suits |= (whole_suits >> NUM_RANKS * suit & 1) << suit
    return suits


@compiled
def _fill_compact(tables: TableArray, rows: Array, seats: Array, canonical: bool, out: Array) -> None:
    for index in range(len(rows)):
        table = tables[rows[index]]
        write_compact(table, seats[index], first_suit(table, canonical), out[index])


class CompactEncoder(CompiledEncoder):
    name = "compact"
    version = 0
    layout = LAYOUT
    _fill = staticmethod(_fill_compact)
