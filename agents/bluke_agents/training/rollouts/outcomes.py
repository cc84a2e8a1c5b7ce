"""What a finished hand was worth to each seat, in points."""

import numpy as np

from bluke_agents.networks.win_chance import USUAL_VARIANCE, worth_of_hand
from bluke_env.encoders.standings import hand_weight
from bluke_env.engine.jit import compiled
from bluke_env.engine.rewards import WIN, hand_reward
from bluke_env.engine.scoring import hand_margin, score_hand
from bluke_env.engine.state import MAX_PLAYERS, Array, TableArray


def hand_outcomes(tables: TableArray, is_fair: Array, reward_kind: int, margin_weight: float) -> Array:
    """`[row, seat]`, from copies of the tables that hold the hand's bids and tricks but not yet its score.

    A step's own rewards would also count any one-card hand that was skipped after it, which is mere luck.
    Only the tables with a fair deal say how much the hands to come will vary.
    """
    outcomes = np.zeros((len(tables), MAX_PLAYERS))
    _fill_outcomes(tables, is_fair, reward_kind, margin_weight, outcomes)
    return outcomes


@compiled
def _fill_outcomes(
    tables: TableArray, is_fair: Array, reward_kind: int, margin_weight: float, outcomes: Array
) -> None:
    variances = (_variance(tables, is_fair, 2), _variance(tables, is_fair, 3), _variance(tables, is_fair, 4))
    for row in range(len(tables)):
        table = tables[row]
        score_hand(table)
        for seat in range(table.players):
            if reward_kind == WIN:
                outcomes[row, seat] = worth_of_hand(table, seat, variances[table.players - 2], margin_weight)
            else:
                outcomes[row, seat] = hand_reward(table, seat, reward_kind)


@compiled
def _variance(tables: TableArray, is_fair: Array, players: int) -> float:
    """Of a seat's points for each unit of weight, measured here so that it fits any rules and skill."""
    squares, weight = 0.0, 0
    for row in range(len(tables)):
        if is_fair[row] and tables[row].players == players:
            for seat in range(players):
                squares += hand_margin(tables[row], seat) ** 2 * (players - 1) / players
                weight += hand_weight(tables[row].hand_size)
    return max(squares / weight, 1.0) if weight else USUAL_VARIANCE
