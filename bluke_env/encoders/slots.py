"""The shipped network's input: version 0, and then what other rules, high bids and lost tricks call for."""

from bluke_env.encoders.base import CompiledEncoder
from bluke_env.encoders.layout import Field, Layout
from bluke_env.encoders.slot_order import SuitOrder, suit_order
from bluke_env.encoders.slots_v0 import SEAT, SLOTS_V0, write_slots_v0
from bluke_env.encoders.writing import thermometer, write_bits
from bluke_env.engine.bits import count, widened
from bluke_env.engine.cards import NUM_SUITS, suit_cards, suit_of
from bluke_env.engine.hidden import unseen_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.seats import seat_after, steps_between
from bluke_env.engine.state import MAX_HAND_SIZE, MAX_PLAYERS, Array, Table, TableArray
from bluke_env.engine.tricks import cards_beating, tricks_left

PASSED_LIMITS = (1, 2, 4, 7)

_LEVELS, _DENSITY = len(PASSED_LIMITS), 10
_LOW_BIDS, _LOW_NEEDS = SEAT.sizes().bid, SEAT.sizes().needed
_HIGH_BIDS, _HIGH_NEEDS = MAX_HAND_SIZE - _LOW_BIDS, MAX_HAND_SIZE - _LOW_NEEDS

SLOTS = Layout(
    *SLOTS_V0.fields,
    Field("rules", (2,), "`set_penalty` is `shortfall`; `bluke_lead` is `trump`"),
    Field("density", (_DENSITY,), "the tenths of the unseen cards that are in other hands, as a count"),
    Field("high_bids", (MAX_PLAYERS, _HIGH_BIDS), "the rest of each seat's `bid`"),
    Field("high_needs", (MAX_PLAYERS, _HIGH_NEEDS), "the rest of each seat's `needed`"),
    Field(
        "passed",
        (MAX_PLAYERS - 1, NUM_SUITS, _LEVELS),
        "whether the unseen cards of each suit that would have beaten a card to which each other seat lost "
        f"are at least {', '.join(map(str, PASSED_LIMITS))}",
    ),
)
_AT, _BITS = SLOTS.offsets(), SLOTS.sizes()
_RULES, _ALL_BIDS, _ALL_NEEDS, _PASSED = _BITS.rules, _BITS.high_bids, _BITS.high_needs, _BITS.passed


@compiled
def write_slots(table: Table, seat: int, sees_scores: bool, row: Array) -> None:
    write_slots_v0(table, seat, sees_scores, row)
    unseen, order = unseen_cards(table, seat), suit_order(table, seat)
    write_bits(row, _AT.rules, table.shortfall_penalty + 2 * table.bluke_leads_trump, _RULES)
    held = table.players * table.hand_size - table.play_count - count(table.hands[seat])
    write_bits(row, _AT.density, thermometer(_DENSITY * held // max(count(unseen), 1), _DENSITY), _DENSITY)

    bids = needs = 0
    for steps in range(table.players):
        other = seat_after(table, seat, steps)
        needed = table.bids[other] - table.tricks[other]
        needed *= needed <= tricks_left(table)
        bids |= thermometer(table.bids[other] - _LOW_BIDS, _HIGH_BIDS) << _HIGH_BIDS * steps
        needs |= thermometer(needed - _LOW_NEEDS, _HIGH_NEEDS) << _HIGH_NEEDS * steps
    write_bits(row, _AT.high_bids, bids, _ALL_BIDS)
    write_bits(row, _AT.high_needs, needs, _ALL_NEEDS)

    passed = 0
    for other, cards in enumerate(_passed_over(table, seat)):
        passed |= _amounts(cards & unseen, order) << NUM_SUITS * _LEVELS * other if cards else 0
    write_bits(row, _AT.passed, passed, _PASSED)


@compiled
def _passed_over(table: Table, seat: int) -> tuple[int, int, int]:
    """For the next three seats, the winners that they did not play: of the suit led, or trumps if void."""
    first = second = third = beating = led = position = 0
    for index in range(table.play_count):
        card = widened(table.play_cards[index])
        led = suit_cards(suit_of(card)) if position == 0 else led
        takes_lead = (position == 0) | (beating >> card & 1)
        passed = beating & (led if led >> card & 1 else suit_cards(table.trump)) & takes_lead - 1
        steps = steps_between(table, seat, table.play_seats[index])
        first, second, third = (
            first | passed * (steps == 1),
            second | passed * (steps == 2),
            third | passed * (steps == 3),
        )
        beating ^= (beating ^ cards_beating(card, table.trump)) & -takes_lead
        position = seat_after(table, position, 1)
    return first, second, third


@compiled
def _amounts(cards: int, order: SuitOrder) -> int:
    bits = 0
    for place in range(NUM_SUITS):
        for level in range(_LEVELS):
            bits |= (
                count(cards & suit_cards(order[place])) >= PASSED_LIMITS[level]
            ) << _LEVELS * place + level
    return bits


@compiled
def _fill_slots(tables: TableArray, rows: Array, seats: Array, canonical: bool, out: Array) -> None:
    for index in range(len(rows)):
        write_slots(tables[rows[index]], seats[index], True, out[index])


class SlotsEncoder(CompiledEncoder):
    name = "slots"
    version = 1
    layout = SLOTS
    _fill = staticmethod(_fill_slots)
