"""What a hand is worth to a seat that plays to win the match."""

import math

from bluke_env.encoders.standings import weight_from
from bluke_env.engine.jit import compiled
from bluke_env.engine.scoring import hand_margin, hand_points, win_share
from bluke_env.engine.state import Table

# The variance of a seat's points for each unit of `hand_weight`, in self-play under the standard rules.
USUAL_VARIANCE = 60.0

# A softmax of the scores, times this over their standard deviation, is near the chance of ending first.
_SHARPNESS = 1.25
# A floor for chance × (1 - chance), or one upset in a decided match would drown every other sample.
_LEAST_DOUBT = 0.03
# More than in training: a few dozen deals are too few to judge long odds of winning.
_MARGIN_WEIGHT_IN_SEARCH = 2e-3


@compiled
def worth_in_search(table: Table, seat: int, to_win: bool) -> float:
    if to_win:
        return worth_of_hand(table, seat, USUAL_VARIANCE, _MARGIN_WEIGHT_IN_SEARCH)
    return hand_margin(table, seat)


@compiled
def worth_of_hand(table: Table, seat: int, variance: float, margin_weight: float) -> float:
    """How far a finished hand moved a seat's chance of winning, in points.

    The last hand is a true end, and takes the share really won. Any other is a cut-off, and bootstraps
    from the chance that the new scores give. Dividing by what a point was worth as the hand began
    leaves the best play as it is, and lets early and late hands count alike.
    """
    sharpness = _SHARPNESS / math.sqrt(variance * weight_from(table, table.hand_index))
    before = _win_chance(table, seat, sharpness, False)
    weight_left = weight_from(table, table.hand_index + 1)
    if weight_left:
        after = _win_chance(table, seat, _SHARPNESS / math.sqrt(variance * weight_left), True)
    else:
        after = win_share(table, seat)
    worth_of_point = sharpness * max(before * (1 - before), _LEAST_DOUBT)
    return (after - before + margin_weight * hand_margin(table, seat)) / (worth_of_point + margin_weight)


@compiled
def _win_chance(table: Table, seat: int, sharpness: float, counting_hand: bool) -> float:
    odds_against = 0.0
    for other in range(table.players):
        deficit = table.scores[other] - table.scores[seat]
        if not counting_hand:
            deficit -= hand_points(table, other) - hand_points(table, seat)
        odds_against += math.exp(min(sharpness * deficit, 50.0))
    return 1 / odds_against
