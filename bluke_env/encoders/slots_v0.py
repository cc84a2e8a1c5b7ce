"""What a seat knows, with the cards in slot order. This is version 0, with which version 1 begins."""

from bluke_env.encoders.base import CompiledEncoder
from bluke_env.encoders.layout import Field, Layout
from bluke_env.encoders.slot_order import SuitOrder, cards_in_play, slotted, suit_order
from bluke_env.encoders.standings import HANDS_LEFT_LIMITS, LEAD, hands_left_bits, standings_bits
from bluke_env.encoders.writing import thermometer, write_bits
from bluke_env.engine.bits import below, count, lowest, widened
from bluke_env.engine.cards import NO_SUIT, NUM_CARDS, NUM_SUITS, suit_cards, suit_of
from bluke_env.engine.hidden import unseen_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.seats import seat_after, steps_between
from bluke_env.engine.state import BIDDING, MAX_HAND_SIZE, MAX_PLAYERS, Array, Table, TableArray
from bluke_env.engine.tricks import cards_beating, tricks_left, winning_cards

_LONGEST = 6

SIGNS = Layout(
    Field("void", (1,), "it has failed to follow the suit"),
    Field("played", (2,), "its cards played in the suit, as a count"),
    Field("led", (1,), "it has led the suit"),
    Field("thrown", (1,), "it has played a card of the suit that was beaten already"),
    Field("beneath", (3,), "half the unseen cards beneath the lowest such card, as a count"),
)
SEAT = Layout(
    Field("bid", (10,), "its bid, as a count"),
    Field("needed", (9,), "the tricks that it still needs, as a count; empty once they are out of reach"),
    Field("pressure", (4,), "4 less the tricks that it can afford to lose, as a count, while it needs any"),
    Field("made", (3,), "its bid is made; with one trick over; with two"),
    Field("set", (1,), "its bid is out of reach"),
    Field("has_played", (1,), "it has a card in the unfinished trick"),
    Field("winning", (1,), "that card is the best"),
    Field("bids_first", (1,), "bidding is under way, and began with it"),
)
SITUATION = Layout(
    Field("players", (3,), "2, 3 or 4 players"),
    Field("bidding", (1,), "a bid is due"),
    Field("leading", (1,), "no bid is due, and the trick is empty"),
    Field(
        "still_to_act", (MAX_PLAYERS,), "0 to 3 seats follow the seat to act, in this trick or the bidding"
    ),
    Field("no_trump", (1,), "no suit is trump"),
    Field("trump_led", (1,), "the suit to follow is trump"),
    Field("side_suit_led", (1,), "the suit to follow is another"),
    Field("ruffed", (1,), "the best card is not of that suit"),
    Field("void", (1,), "the observer has none of that suit"),
    Field("unclaimed", (8,), "3 more than the tricks that no bid needs, as a count"),
    Field("hand_size", (3,), "a quarter of the cards dealt to each seat, as a count"),
)
SLOTS_V0 = Layout(
    Field("hand", (NUM_CARDS,), "the slots of the cards held"),
    Field("unseen", (NUM_CARDS,), "the slots of the cards in other hands or undealt"),
    Field("winning", (NUM_CARDS,), "the slots of the cards that beat the best in the unfinished trick"),
    Field("lengths", (NUM_SUITS, _LONGEST), "the cards held in each suit, as a count"),
    Field("signs", (MAX_PLAYERS - 1, NUM_SUITS, SIGNS.size), "the *signs* of each other seat in each suit"),
    Field("seats", (MAX_PLAYERS, SEAT.size), "each *seat*"),
    Field("tricks_left", (MAX_HAND_SIZE,), "the tricks still to be won, as a count"),
    Field("situation", (SITUATION.size,), "the *situation*"),
    Field("standings", (MAX_PLAYERS, LEAD.size), "the *lead* over the best other seat, then over each"),
    Field(
        "hands_left",
        (len(HANDS_LEFT_LIMITS),),
        f"whether the hands left, this one included, are at most {', '.join(map(str, HANDS_LEFT_LIMITS))}",
    ),
)
_AT, _BITS = SLOTS_V0.offsets(), SLOTS_V0.sizes()
_IN_SIGNS, _SIGNS_BITS = SIGNS.offsets(), SIGNS.sizes()
_IN_SEAT, _SEAT_BITS = SEAT.offsets(), SEAT.sizes()
_IN_SITUATION, _SITUATION_BITS = SITUATION.offsets(), SITUATION.sizes()

# `write_bits` needs each width as a plain constant.
_PER_SUIT, _SIGNS_PER_SEAT, _PER_SEAT = SIGNS.size, NUM_SUITS * SIGNS.size, SEAT.size
_LENGTHS, _SITUATION, _STANDINGS, _HANDS_LEFT = (
    _BITS.lengths,
    SITUATION.size,
    _BITS.standings,
    _BITS.hands_left,
)

SCORE_FEATURES = slice(_AT.standings, SLOTS_V0.size)


@compiled
def write_slots_v0(table: Table, seat: int, sees_scores: bool, row: Array) -> None:
    """Without `sees_scores`, the `SCORE_FEATURES` are all 0, as they are when a standard match begins."""
    hand, unseen = table.hands[seat], unseen_cards(table, seat)
    order, in_play = suit_order(table, seat), cards_in_play(table, seat)
    winning = winning_cards(table) if table.trick_size else 0
    write_bits(row, _AT.hand, slotted(hand, in_play, order), NUM_CARDS)
    write_bits(row, _AT.unseen, slotted(unseen, in_play, order), NUM_CARDS)
    write_bits(row, _AT.winning, slotted(winning, in_play, order), NUM_CARDS)
    lengths = 0
    for place in range(NUM_SUITS):
        lengths |= thermometer(count(hand & suit_cards(order[place])), _LONGEST) << _LONGEST * place
    write_bits(row, _AT.lengths, lengths, _LENGTHS)

    leads, losers = _leads_and_losers(table)
    for steps in range(MAX_PLAYERS):
        other, seated = seat_after(table, seat, steps), steps < table.players
        write_bits(row, _AT.seats + _PER_SEAT * steps, _seat_bits(table, other) if seated else 0, _PER_SEAT)
        if steps:
            signs = _signs(table, other, order, unseen, leads, losers) if seated else 0
            write_bits(row, _AT.signs + _SIGNS_PER_SEAT * (steps - 1), signs, _SIGNS_PER_SEAT)
    write_bits(row, _AT.tricks_left, below(tricks_left(table)), MAX_HAND_SIZE)
    write_bits(row, _AT.situation, _situation(table, hand), _SITUATION)
    write_bits(row, _AT.standings, standings_bits(table, seat) if sees_scores else 0, _STANDINGS)
    write_bits(row, _AT.hands_left, hands_left_bits(table) if sees_scores else 0, _HANDS_LEFT)


@compiled
def _leads_and_losers(table: Table) -> tuple[int, int]:
    """The cards led this hand, and those that did not beat the best before them."""
    leads = losers = beating = position = 0
    for index in range(table.play_count):
        card = widened(table.play_cards[index])
        takes_lead = (position == 0) | (beating >> card & 1)
        leads |= (position == 0) << card
        losers |= (1 - takes_lead) << card
        beating ^= (beating ^ cards_beating(card, table.trump)) & -takes_lead  # a branch would mispredict
        position = seat_after(table, position, 1)
    return leads, losers


@compiled
def _signs(table: Table, seat: int, order: SuitOrder, unseen: int, leads: int, losers: int) -> int:
    at, width, signs = _IN_SIGNS, _SIGNS_BITS, 0
    for place in range(NUM_SUITS):
        suit = suit_cards(order[place])
        played = table.played[seat] & suit
        thrown = played & losers
        # People throw their lowest card, so the unseen cards beneath it are probably elsewhere.
        beneath = count(unseen & suit & below(lowest(thrown))) if thrown else 0
        bits = (table.voids[seat] & suit != 0) << at.void
        bits |= thermometer(count(played), width.played) << at.played
        bits |= (played & leads != 0) << at.led
        bits |= (thrown != 0) << at.thrown
        bits |= thermometer((beneath + 1) // 2, width.beneath) << at.beneath
        signs |= bits << _PER_SUIT * place
    return signs


@compiled
def _seat_bits(table: Table, seat: int) -> int:
    at, width, bid = _IN_SEAT, _SEAT_BITS, table.bids[seat]
    needed = bid - table.tricks[seat]
    spare = tricks_left(table) - needed
    in_reach = (needed > 0) & (spare >= 0)
    has_played = 0 < steps_between(table, seat, table.seat) <= table.trick_size
    bits = thermometer(bid, width.bid) << at.bid
    bits |= thermometer(needed * in_reach, width.needed) << at.needed
    bits |= thermometer(width.pressure - spare, width.pressure) * in_reach << at.pressure
    bits |= thermometer((1 - needed) * (bid > 0), width.made) << at.made
    bits |= (spare < 0) << at.set
    bits |= has_played << at.has_played
    bits |= (has_played & (table.best_seat == seat)) << at.winning
    return bits | (table.phase == BIDDING and seat == seat_after(table, table.dealer, 1)) << at.bids_first


@compiled
def _situation(table: Table, hand: int) -> int:
    at, width, bidding = _IN_SITUATION, _SITUATION_BITS, table.phase == BIDDING
    first_bidder = seat_after(table, table.dealer, 1)
    acted = steps_between(table, first_bidder, table.seat) if bidding else table.trick_size
    unclaimed = tricks_left(table)
    for seat in range(MAX_PLAYERS):
        unclaimed -= max(table.bids[seat] - table.tricks[seat], 0)
    following = table.led_suit != NO_SUIT
    bits = 1 << at.players + table.players - 2
    bits |= bidding << at.bidding
    bits |= (not bidding and acted == 0) << at.leading
    bits |= 1 << at.still_to_act + table.players - 1 - acted
    bits |= (table.trump == NO_SUIT) << at.no_trump
    bits |= (following & (table.led_suit == table.trump)) << at.trump_led
    bits |= (following & (table.led_suit != table.trump)) << at.side_suit_led
    bits |= (following & (suit_of(table.best_card) != table.led_suit)) << at.ruffed
    bits |= (following & (hand & suit_cards(table.led_suit) == 0)) << at.void
    bits |= thermometer(unclaimed + 3, width.unclaimed) << at.unclaimed
    return bits | thermometer(table.hand_size // 4, width.hand_size) << at.hand_size


@compiled
def _fill_slots(tables: TableArray, rows: Array, seats: Array, canonical: bool, out: Array) -> None:
    """Slots do not depend on the names of the suits."""
    for index in range(len(rows)):
        write_slots_v0(tables[rows[index]], seats[index], True, out[index])


class SlotsV0Encoder(CompiledEncoder):
    name = "slots-v0"
    version = 0
    layout = SLOTS_V0
    _fill = staticmethod(_fill_slots)
