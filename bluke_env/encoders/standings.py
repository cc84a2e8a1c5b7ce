"""The scores, measured against the luck that is left in the match."""

import math
from typing import Any

from bluke_env.encoders.layout import Field, Layout
from bluke_env.encoders.writing import thermometer
from bluke_env.engine.bits import below
from bluke_env.engine.jit import compiled
from bluke_env.engine.seats import seat_after
from bluke_env.engine.state import Table

_LEVELS = 8
LEAD = Layout(
    Field("ahead", (_LEVELS,), "a lead as a count, in quarters of the spread of the luck to come"),
    Field("behind", (_LEVELS,), "a deficit, likewise"),
)
_IN_LEAD, _LEAD_BITS = LEAD.offsets(), LEAD.size

HANDS_LEFT_LIMITS = (19, 13, 9, 6, 4, 3, 2, 1)

# About the spread, in points, of one seat's luck against another's for each unit of `hand_weight`.
_LUCK = 12.0


@compiled
def hand_weight(hand_size: Any) -> Any:
    """How much a hand can move the scores: its variance is roughly in proportion to this."""
    return hand_size + 2


@compiled
def weight_from(table: Table, hand_index: int) -> int:
    """The weight of that hand and of those after it."""
    weight = 0
    for index in range(hand_index, table.num_hands):
        weight += hand_weight(table.hand_sizes[index])
    return weight


@compiled
def standings_bits(table: Table, seat: int) -> int:
    """A `LEAD` over the best other seat, then one over each."""
    quarter_spread = _LUCK * math.sqrt(weight_from(table, table.hand_index)) / 4
    bits, least_lead = 0, math.inf
    for steps in range(1, table.players):
        lead = (table.scores[seat] - table.scores[seat_after(table, seat, steps)]) / quarter_spread
        least_lead = min(least_lead, lead)
        bits |= _lead_bits(lead) << _LEAD_BITS * steps
    return bits | _lead_bits(least_lead)


@compiled
def _lead_bits(lead: float) -> int:
    ahead, behind = thermometer(int(lead + 0.5), _LEVELS), thermometer(int(0.5 - lead), _LEVELS)
    return ahead << _IN_LEAD.ahead | behind << _IN_LEAD.behind


@compiled
def hands_left_bits(table: Table) -> int:
    hands_left = table.num_hands - table.hand_index
    nearness = 0
    for limit in HANDS_LEFT_LIMITS:
        nearness += hands_left <= limit
    return below(nearness)
