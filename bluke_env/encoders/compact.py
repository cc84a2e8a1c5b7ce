"""The default observation: the position as it stands, without the order of earlier tricks."""

from bluke_env.encoders.base import CompiledEncoder
from bluke_env.encoders.layout import Field, Layout
from bluke_env.encoders.suits import first_suit, relabel_cards, relabel_suit
from bluke_env.encoders.writing import thermometer, write_bits
from bluke_env.engine.bits import below
from bluke_env.engine.cards import NUM_CARDS, NUM_RANKS, NUM_SUITS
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


@compiled
def write_compact(table: Table, seat: int, first: int, row: Array) -> None:
    write_bits(row, _AT.hand, relabel_cards(table.hands[seat], first), NUM_CARDS)
    write_bits(row, _AT.turned_card, relabel_cards(turned_cards(table), first), NUM_CARDS)
    write_bits(row, _AT.trick, relabel_cards(trick_cards(table), first), NUM_CARDS)

    best_other_score = table.scores[seat_after(table, seat, 1)]
    for steps in range(MAX_PLAYERS):
        other = seat_or_spare(table, seat, steps)
        _write_seat(table, other, steps, first, row)
        if 0 < steps < table.players:
            best_other_score = max(best_other_score, table.scores[other])
    lead_level = (table.scores[seat] - best_other_score) // _LEAD_STEP + _LEAD_LEVELS // 2 + 1
    needed = thermometer(table.bids[seat] - table.tricks[seat], MAX_HAND_SIZE)

    to_act = (table.phase < HAND_OVER) << steps_between(table, seat, table.seat)
    winning = (table.trick_size > 0) << steps_between(table, seat, table.best_seat)
    write_bits(row, _AT.tricks_needed, needed, MAX_HAND_SIZE)
    write_bits(row, _AT.hand_size, below(table.hand_size), MAX_HAND_SIZE)
    write_bits(row, _AT.trump, 1 << relabel_suit(table.trump, first), NUM_SUITS)
    write_bits(row, _AT.led_suit, 1 << relabel_suit(table.led_suit, first), NUM_SUITS)
    write_bits(row, _AT.phase, 1 << table.phase, 3)
    write_bits(row, _AT.seats, below(table.players), MAX_PLAYERS)
    write_bits(row, _AT.dealer, 1 << steps_between(table, seat, table.dealer), MAX_PLAYERS)
    write_bits(row, _AT.to_act, to_act, MAX_PLAYERS)
    write_bits(row, _AT.winning, winning, MAX_PLAYERS)
    write_bits(row, _AT.lead, thermometer(lead_level, _LEAD_LEVELS), _LEAD_LEVELS)
    write_bits(row, _AT.hands_left, table.num_hands - table.hand_index - 1, _HANDS_LEFT_BITS)


@compiled
def score_bits(score: int) -> int:
    return abs(score) << 1 | (score < 0)


@compiled
def _write_seat(table: Table, seat: int, steps: int, first: int, row: Array) -> None:
    void_cards = relabel_cards(table.voids[seat], first)
    void_suits = 0
    for suit in range(NUM_SUITS):
        void_suits |= (void_cards >> NUM_RANKS * suit & 1) << suit
    write_bits(row, _AT.played + steps * NUM_CARDS, relabel_cards(table.played[seat], first), NUM_CARDS)
    write_bits(row, _AT.voids + steps * NUM_SUITS, void_suits, NUM_SUITS)
    write_bits(row, _AT.bids + steps * MAX_HAND_SIZE, below(table.bids[seat]), MAX_HAND_SIZE)
    write_bits(row, _AT.tricks_won + steps * MAX_HAND_SIZE, below(table.tricks[seat]), MAX_HAND_SIZE)
    write_bits(row, _AT.scores + steps * _SCORE_BITS, score_bits(table.scores[seat]), _SCORE_BITS)


@compiled
def _fill_compact(tables: TableArray, seats: Array, canonical: bool, out: Array) -> None:
    for row in range(len(tables)):
        write_compact(tables[row], seats[row], first_suit(tables[row], canonical), out[row])


class CompactEncoder(CompiledEncoder):
    name = "compact"
    version = 0
    layout = LAYOUT
    _fill = staticmethod(_fill_compact)
