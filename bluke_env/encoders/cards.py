"""Tokens for attention: a row for each card, by id, and a last one for the table.

The two kinds of row use different columns, so one linear layer can embed them all.
"""

from bluke_env.encoders.base import CompiledEncoder
from bluke_env.encoders.layout import Field, Layout
from bluke_env.encoders.standings import LEAD, standings_bits
from bluke_env.encoders.suits import first_suit, relabel_action, relabel_suit
from bluke_env.encoders.writing import thermometer, write_bits
from bluke_env.engine.bits import below, count
from bluke_env.engine.cards import BLUKES, LOW_BLUKE, NUM_CARDS, NUM_RANKS, NUM_SUITS, suit_cards, suit_of
from bluke_env.engine.deal import turned_cards
from bluke_env.engine.hidden import unseen_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.moves import legal_choices
from bluke_env.engine.seats import seat_after, steps_between
from bluke_env.engine.state import BIDDING, MAX_PLAYERS, PLAYING, Array, Table, TableArray
from bluke_env.engine.tricks import trick_cards, tricks_left, winning_cards

_NUMBER = 4  # bits

CARD = Layout(
    Field("suit", (NUM_SUITS,), "its suit; empty for a Bluke"),
    Field("rank", (NUM_RANKS - 1,), "the ranks below it, as a count; full for a Bluke"),
    Field("bluke", (2,), "1 for the Low Bluke and 2 for the High, as a count"),
    Field("trump", (1,), "it is of the trump suit"),
    Field("led", (1,), "it is of the suit to follow"),
    Field("held", (1,), "the observer holds it"),
    Field("legal", (1,), "the observer is to play, and may play it"),
    Field("unseen", (1,), "it is in another hand, or undealt"),
    Field("turned", (1,), "it is the turned card"),
    Field("in_trick", (1,), "it is in the unfinished trick"),
    Field("wins", (1,), "it is held or unseen, and beats the best card of the unfinished trick"),
    Field("above", (6,), "the unseen cards above it in its suit, or among the Blukes, as a count"),
    Field("length", (5,), "the cards held of its suit, or the Blukes held, as a count"),
    Field("voids", (MAX_PLAYERS - 1,), "each other seat has failed to follow its suit"),
    Field("played_by", (MAX_PLAYERS,), "the seat that played it this hand"),
    Field("trick", (_NUMBER,), "the number of that trick, from 1, in binary"),
)
CARDS_SEAT = Layout(
    Field("in_use", (1,), "the seat is in use"),
    Field("dealer", (1,), "it dealt"),
    Field("bid", (_NUMBER,), "its bid, in binary; 0 before it bids"),
    Field("tricks_won", (_NUMBER,), "its tricks, in binary"),
    Field("needed", (4,), "its bid less its tricks, as a count"),
)
TABLE_ROW = Layout(
    Field("card", (CARD.size,), "empty: the columns of a card"),
    Field("seats", (MAX_PLAYERS, CARDS_SEAT.size), "each *seat*"),
    Field("table", (1,), "always 1"),
    Field("bidding", (1,), "a bid is due"),
    Field("tricks_left", (_NUMBER,), "the tricks still to be won, in binary"),
    Field("rules", (2,), "`set_penalty` is `shortfall`; `bluke_lead` is `trump`"),
    Field("lead", (LEAD.size,), "the *lead* over the best other seat, as in `slots`"),
)
_WIDTH = TABLE_ROW.size
CARDS = Layout(
    Field("cards", (NUM_CARDS, _WIDTH), "a *card* in each row, and then 0s; all 0 if the deck lacks it"),
    Field("table", (_WIDTH,), "the *table*"),
    shape=(NUM_CARDS + 1, _WIDTH),
)
_IN_CARD, _IN_SEAT, _IN_TABLE = CARD.offsets(), CARDS_SEAT.offsets(), TABLE_ROW.offsets()
_ABOVE, _LENGTH, _NEEDED = CARD.sizes().above, CARD.sizes().length, CARDS_SEAT.sizes().needed
_SEAT_BITS, _LEAD_BITS, _TABLE_AT = CARDS_SEAT.size, LEAD.size, CARDS.offsets().table
_STANDING_BITS, _PLAY_BITS = _IN_CARD.played_by, CARD.size - _IN_CARD.played_by
_SEATS_BITS, _REST_BITS = TABLE_ROW.sizes().seats, _WIDTH - _IN_TABLE.table


@compiled
def _write_cards(table: Table, seat: int, first: int, row: Array) -> None:
    hand, unseen, trick = table.hands[seat], unseen_cards(table, seat), trick_cards(table)
    legal = legal_choices(table) if table.phase == PLAYING and table.seat == seat else 0
    winners = winning_cards(table) & (hand | unseen) if table.trick_size else 0
    for card in range(NUM_CARDS):
        peers = BLUKES if card >= LOW_BLUKE else suit_cards(suit_of(card))
        bits = _face(table, card, first) | thermometer(count(hand & peers), _LENGTH) << _IN_CARD.length
        bits |= thermometer(count(unseen & peers & -2 << card), _ABOVE) << _IN_CARD.above
        bits |= (hand >> card & 1) << _IN_CARD.held | (legal >> card & 1) << _IN_CARD.legal
        bits |= (unseen >> card & 1) << _IN_CARD.unseen | (turned_cards(table) >> card & 1) << _IN_CARD.turned
        bits |= (trick >> card & 1) << _IN_CARD.in_trick | (winners >> card & 1) << _IN_CARD.wins
        for steps in range(1, table.players):
            bits |= (table.voids[seat_after(table, seat, steps)] >> card & 1) << _IN_CARD.voids + steps - 1
        bits *= table.full_deck >> card & 1
        write_bits(row, _WIDTH * relabel_action(card, first), bits, _STANDING_BITS)


@compiled
def _face(table: Table, card: int, first: int) -> int:
    if card >= LOW_BLUKE:
        return below(NUM_RANKS - 1) << _IN_CARD.rank | below(card - LOW_BLUKE + 1) << _IN_CARD.bluke
    suit = suit_of(card)
    bits = 1 << _IN_CARD.suit + relabel_suit(suit, first) | below(card - NUM_RANKS * suit) << _IN_CARD.rank
    return bits | (suit == table.trump) << _IN_CARD.trump | (suit == table.led_suit) << _IN_CARD.led


@compiled
def _write_plays(table: Table, seat: int, first: int, row: Array) -> None:
    for index in range(table.play_count):
        bits = 1 << steps_between(table, seat, table.play_seats[index])
        bits |= index // table.players + 1 << MAX_PLAYERS
        start = _WIDTH * relabel_action(table.play_cards[index], first)
        write_bits(row, start + _IN_CARD.played_by, bits, _PLAY_BITS)


@compiled
def _write_table(table: Table, seat: int, row: Array) -> None:
    seats = 0
    for steps in range(table.players):
        other = seat_after(table, seat, steps)
        bid, tricks = table.bids[other], table.tricks[other]
        bits = 1 << _IN_SEAT.in_use | (other == table.dealer) << _IN_SEAT.dealer
        bits |= bid << _IN_SEAT.bid | tricks << _IN_SEAT.tricks_won
        seats |= (bits | thermometer(bid - tricks, _NEEDED) << _IN_SEAT.needed) << _SEAT_BITS * steps
    write_bits(row, _TABLE_AT + _IN_TABLE.seats, seats, _SEATS_BITS)
    start = _IN_TABLE.table
    rest = 1 | (table.phase == BIDDING) << _IN_TABLE.bidding - start
    rest |= tricks_left(table) << _IN_TABLE.tricks_left - start
    rest |= table.shortfall_penalty + 2 * table.bluke_leads_trump << _IN_TABLE.rules - start
    rest |= (standings_bits(table, seat) & below(_LEAD_BITS)) << _IN_TABLE.lead - start
    write_bits(row, _TABLE_AT + start, rest, _REST_BITS)


@compiled
def _fill_cards(tables: TableArray, rows: Array, seats: Array, canonical: bool, out: Array) -> None:
    for index in range(len(rows)):
        table, row = tables[rows[index]], out[index]
        for place in range(len(row)):
            row[place] = 0
        _write_cards(table, seats[index], first_suit(table, canonical), row)
        _write_plays(table, seats[index], first_suit(table, canonical), row)
        _write_table(table, seats[index], row)


class CardsEncoder(CompiledEncoder):
    name = "cards"
    version = 0
    layout = CARDS
    _fill = staticmethod(_fill_cards)
