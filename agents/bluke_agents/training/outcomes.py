"""What a finished hand was worth to each seat, in points."""

import numpy as np

from bluke_agents.learning.features import hand_weight, match_left
from bluke_env.engine.jit import compiled
from bluke_env.engine.state import Array, TableArray
from bluke_env.tables import Tables

# A softmax of scores times this, over their standard deviation, is close to the chance of ending first.
_SHARPNESS = 1.25


def settle_hands(tables: Tables, before: TableArray, plays_to_win: bool, margin_weight: float) -> Array:
    """Pay the finished hands and deal the next. `before` is the tables as those hands began."""
    tables.rewards.fill(0)
    tables.settle()
    if not plays_to_win:
        return tables.rewards.astype(np.float64)
    outcomes = np.zeros(tables.rewards.shape)
    for players in np.unique(before["players"]).tolist():
        rows = before["players"] == players
        won = tables.rewards[rows, :players] + 1 / players
        outcomes[rows, :players] = win_outcomes(
            before[rows], tables.records[rows], won, tables.done[rows], margin_weight
        )
    return outcomes


def win_outcomes(
    before: TableArray, after: TableArray, won: Array, done: Array, margin_weight: float
) -> Array:
    """How far the hand moved each seat's chance of winning the match.

    A match that goes on is a cut-off, and bootstraps from the chance that the new scores give; one
    that is `done` takes the share really `won`. Dividing by what a point was worth when the hand began
    leaves the best play as it is, and lets early and late hands teach equally.
    """
    players = won.shape[1]
    start, end = before["scores"][:, :players], after["scores"][:, :players]
    deviations = (end - start) - (end - start).mean(1, keepdims=True)
    variance = (deviations**2).sum() / (players - 1) / hand_weight(before["hand_size"]).sum()
    sharpness_before, sharpness_after = (_sharpness(each, max(variance, 1.0)) for each in (before, after))

    chance_before = _softmax(start * sharpness_before)
    chance_after = np.where(done[:, None], won, _softmax(end * sharpness_after))
    margins = deviations * players / (players - 1)
    worth_of_point = sharpness_before * chance_before * (1 - chance_before)
    # A rare upset in a decided match would otherwise drown every other sample.
    worth_of_point = np.maximum(worth_of_point, sharpness_before * 0.03)
    return (chance_after - chance_before + margin_weight * margins) / (worth_of_point + margin_weight)


def _sharpness(tables: TableArray, variance: float) -> Array:
    left = np.empty(len(tables))
    _fill_match_left(tables, left)
    return (_SHARPNESS / np.sqrt(variance * left))[:, None]


@compiled
def _fill_match_left(tables: TableArray, left: Array) -> None:
    for row in range(len(tables)):
        left[row] = match_left(tables[row])


def _softmax(values: Array) -> Array:
    weights = np.exp(values - values.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)
