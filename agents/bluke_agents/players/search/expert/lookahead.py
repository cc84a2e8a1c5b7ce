"""Playing sampled deals to the end of the hand, with the network in every seat."""

import numpy as np

from bluke_agents.networks.choices import has_choice
from bluke_agents.networks.win_chance import USUAL_VARIANCE, worth_of_hand
from bluke_agents.players.search.expert.inference import Adviser, favourite_action
from bluke_env.engine.jit import compiled
from bluke_env.engine.moves import apply_action, lowest_legal_action
from bluke_env.engine.scoring import hand_margin
from bluke_env.engine.state import HAND_OVER, TABLE, Array, TableArray

# More than in training: a few dozen deals are too few to judge long odds of winning.
_MARGIN_WEIGHT = 2e-3


def outcomes_of(actions: Array, worlds: TableArray, adviser: Adviser) -> Array:
    """`[action, world]`: what the hand ends up worth to the seat to act."""
    outcomes = np.empty((len(actions), len(worlds)))
    _play_out(actions, worlds, adviser, np.empty(1, TABLE), outcomes)
    return outcomes


@compiled
def _play_out(
    actions: Array, worlds: TableArray, adviser: Adviser, spare: TableArray, outcomes: Array
) -> None:
    table, seat = spare[0], worlds[0].seat
    for world in range(len(worlds)):
        for choice in range(len(actions)):
            spare[0] = worlds[world]
            apply_action(table, actions[choice])
            while table.phase != HAND_OVER:
                action = favourite_action(adviser, table) if has_choice(table) else lowest_legal_action(table)
                apply_action(table, action)
            if adviser.policy.sees_scores:
                outcomes[choice, world] = worth_of_hand(table, seat, USUAL_VARIANCE, _MARGIN_WEIGHT)
            else:
                outcomes[choice, world] = hand_margin(table, seat)
