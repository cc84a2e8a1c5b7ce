"""What a finished hand was worth to each seat, in points."""

import numpy as np

from bluke_agents.learning.stakes import worth_of_hand
from bluke_env.kernel import WIN, Array, TableArray, Tables, compiled, hand_margin, hand_weight


def settle_hands(tables: Tables, margin_weight: float) -> Array:
    """Pay the hand that has ended at every table, deal the next, and return `outcomes[row, seat]`."""
    worths = np.zeros(tables.rewards.shape)
    if tables.reward_kind == WIN:
        _fill_worths(tables.records, margin_weight, worths)
    tables.rewards.fill(0)
    tables.settle()
    return worths if tables.reward_kind == WIN else tables.rewards.astype(np.float64)


@compiled
def _fill_worths(tables: TableArray, margin_weight: float, worths: Array) -> None:
    variances = (_variance(tables, 2), _variance(tables, 3), _variance(tables, 4))
    for row in range(len(tables)):
        table = tables[row]
        for seat in range(table.players):
            worths[row, seat] = worth_of_hand(table, seat, variances[table.players - 2], margin_weight)


@compiled
def _variance(tables: TableArray, players: int) -> float:
    """Of a seat's points for each unit of weight, measured here so that it fits any rules and skill."""
    squares, weight = 0.0, 0
    for row in range(len(tables)):
        if tables[row].players == players:
            for seat in range(players):
                squares += hand_margin(tables[row], seat) ** 2 * (players - 1) / players
                weight += hand_weight(tables[row].hand_size)
    return max(squares / max(weight, 1), 1.0)
