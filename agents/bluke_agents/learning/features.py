"""The network's input: what the seat to act knows, as 0s and 1s in slot order."""

import math

from bluke_agents.learning.slots import SuitOrder, cards_in_play, slotted, suit_order
from bluke_agents.learning.stakes import weight_from
from bluke_env import Field, Layout
from bluke_env.encoders.writing import thermometer, write_bits
from bluke_env.engine.bits import below, count, lowest
from bluke_env.engine.cards import NO_SUIT, NUM_CARDS, NUM_SUITS, suit_cards, suit_of
from bluke_env.engine.hidden import unseen_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.seats import seat_after, steps_between
from bluke_env.engine.state import BIDDING, MAX_HAND_SIZE, MAX_PLAYERS, Array, Table
from bluke_env.engine.tricks import cards_beating, tricks_left, winning_cards

ENCODER_NAME = "slots"
ENCODER_VERSION = 0

_OTHERS = MAX_PLAYERS - 1

FEATURES = Layout(
    Field("hand", (NUM_CARDS,), "the cards held"),
    Field("unseen", (NUM_CARDS,), "the cards not seen yet"),
    Field("winning", (NUM_CARDS,), "the cards that beat the best in the trick"),
    Field("lengths", (NUM_SUITS, 6), "the cards held in each suit"),
    Field("signs", (_OTHERS, NUM_SUITS, 8), "what each other seat's play says of each suit"),
    Field("seats", (MAX_PLAYERS, 30), "each seat's bid, needs and part in the trick"),
    Field("tricks_left", (MAX_HAND_SIZE,), "the tricks still to be won"),
    Field("situation", (25,), "players, phase, turn, the lead, and the tricks that nobody needs"),
    Field("standings", (MAX_PLAYERS, 16), "the lead over the best other seat, then over each"),
    Field("hands_left", (8,), "how near the end of the match is"),
)
_AT = FEATURES.offsets()
SCORE_FEATURES = slice(_AT.standings, FEATURES.size)

# About the spread, in points, of one seat's luck against another's for each unit of `hand_weight`.
_LUCK = 12.0


@compiled
def write_features(table: Table, sees_scores: bool, row: Array) -> None:
    """Without `sees_scores`, the score fields are all 0, as they are when a match begins."""
    hand, unseen = table.hands[table.seat], unseen_cards(table, table.seat)
    order, in_play = suit_order(table), cards_in_play(table)
    winning = winning_cards(table) if table.trick_size else 0
    write_bits(row, _AT.hand, slotted(hand, in_play, order), NUM_CARDS)
    write_bits(row, _AT.unseen, slotted(unseen, in_play, order), NUM_CARDS)
    write_bits(row, _AT.winning, slotted(winning, in_play, order), NUM_CARDS)
    for place in range(NUM_SUITS):
        write_bits(row, _AT.lengths + 6 * place, below(count(hand & suit_cards(order[place]))), 6)

    leads, losers = _leads_and_losers(table)
    for steps in range(MAX_PLAYERS):
        seat = seat_after(table, table.seat, steps)
        seated = steps < table.players
        write_bits(row, _AT.seats + 30 * steps, _seat_bits(table, seat, steps) if seated else 0, 30)
        if steps:
            signs = _signs(table, seat, order, leads, losers) if seated else 0
            write_bits(row, _AT.signs + 32 * (steps - 1), signs, 32)
    write_bits(row, _AT.tricks_left, below(tricks_left(table)), MAX_HAND_SIZE)
    write_bits(row, _AT.situation, _situation(table), 25)

    write_bits(row, _AT.standings, _standings(table) if sees_scores else 0, 64)
    write_bits(row, _AT.hands_left, _nearness_of_end(table) if sees_scores else 0, 8)


@compiled
def _leads_and_losers(table: Table) -> tuple[int, int]:
    """The cards led this hand, and those that did not beat the best before them."""
    leads = losers = beating = position = 0
    for index in range(table.play_count):
        card = table.play_cards[index] + 0
        takes_lead = position == 0 or beating >> card & 1
        leads |= (position == 0) << card
        losers |= (not takes_lead) << card
        beating = cards_beating(card, table.trump) if takes_lead else beating
        position = seat_after(table, position, 1)
    return leads, losers


@compiled
def _signs(table: Table, seat: int, order: SuitOrder, leads: int, losers: int) -> int:
    unseen = unseen_cards(table, table.seat)
    signs = 0
    for place in range(NUM_SUITS):
        suit = suit_cards(order[place])
        played = table.played[seat] & suit
        thrown = played & losers
        # People throw their lowest card, so the unseen cards beneath it are probably elsewhere.
        beneath = count(unseen & suit & below(lowest(thrown))) if thrown else 0
        bits = (table.voids[seat] & suit != 0) | thermometer(count(played), 2) << 1
        bits |= (played & leads != 0) << 3 | (thrown != 0) << 4 | thermometer((beneath + 1) // 2, 3) << 5
        signs |= bits << 8 * place
    return signs


@compiled
def _seat_bits(table: Table, seat: int, steps: int) -> int:
    bid = table.bids[seat]
    needed = bid - table.tricks[seat]
    spare = tricks_left(table) - needed
    in_reach = needed > 0 and spare >= 0
    has_played = steps > 0 and table.players - steps <= table.trick_size
    bits = thermometer(bid, 10) | thermometer(needed * in_reach, 9) << 10
    bits |= thermometer(4 - spare, 4) * in_reach << 19 | thermometer((1 - needed) * (bid > 0), 3) << 23
    bits |= (spare < 0) << 26 | has_played << 27 | (has_played and table.best_seat == seat) << 28
    return bits | (seat == seat_after(table, table.dealer, 1) and table.phase == BIDDING) << 29


@compiled
def _situation(table: Table) -> int:
    bidding = table.phase == BIDDING
    first_bidder = seat_after(table, table.dealer, 1)
    acted = steps_between(table, first_bidder, table.seat) if bidding else table.trick_size
    unclaimed = tricks_left(table)
    for seat in range(table.players):
        unclaimed -= max(table.bids[seat] - table.tricks[seat], 0)
    following = table.led_suit != NO_SUIT
    bits = 1 << table.players - 2 | bidding << 3 | (not bidding and acted == 0) << 4
    bits |= 1 << 5 + table.players - 1 - acted | (table.trump == NO_SUIT) << 9
    bits |= (following and table.led_suit == table.trump) << 10
    bits |= (following and table.led_suit != table.trump) << 11
    bits |= (following and suit_of(table.best_card) != table.led_suit) << 12
    bits |= (following and not table.hands[table.seat] & suit_cards(table.led_suit)) << 13
    return bits | thermometer(unclaimed + 3, 8) << 14 | thermometer(table.hand_size // 4, 3) << 22


@compiled
def _standings(table: Table) -> int:
    quarter_spread = _LUCK * math.sqrt(weight_from(table, table.hand_index)) / 4
    bits, least_lead = 0, math.inf
    for steps in range(1, table.players):
        lead = (
            table.scores[table.seat] - table.scores[seat_after(table, table.seat, steps)]
        ) / quarter_spread
        least_lead = min(least_lead, lead)
        bits |= _lead_bits(lead) << 16 * steps
    return bits | _lead_bits(least_lead)


@compiled
def _lead_bits(lead: float) -> int:
    """Eight bits count a lead, and eight a deficit."""
    return thermometer(int(lead + 0.5), 8) | thermometer(int(0.5 - lead), 8) << 8


@compiled
def _nearness_of_end(table: Table) -> int:
    hands_left = table.num_hands - table.hand_index
    nearness = 0
    for limit in (1, 2, 3, 4, 6, 9, 13, 19):
        nearness += hands_left <= limit
    return below(nearness)
