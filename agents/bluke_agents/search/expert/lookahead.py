"""Playing sampled deals to the end of the hand, with the network in every seat."""

import numpy as np

from bluke_agents.learning.choices import has_choice
from bluke_agents.learning.stakes import USUAL_VARIANCE, worth_of_hand
from bluke_agents.search.expert.inference import Policy, favourite_action, sampled_action
from bluke_env.kernel import (
    HAND_OVER,
    MAX_PLAYERS,
    TABLE,
    Array,
    Table,
    TableArray,
    apply_action,
    compiled,
    hand_margin,
    lowest_legal_action,
    substream,
    tricks_left,
)

# More than in training: a few dozen deals are too few to judge long odds of winning.
_MARGIN_WEIGHT = 2e-3


def outcomes_of(actions: Array, worlds: TableArray, policy: Policy, looseness: float) -> Array:
    """`[action, world]`: what the hand ends up worth to the seat to act."""
    outcomes = np.empty((len(actions), len(worlds)))
    _play_out(actions, worlds, policy, looseness, np.empty(1, TABLE), outcomes)
    return outcomes


@compiled
def _play_out(
    actions: Array, worlds: TableArray, policy: Policy, looseness: float, spare: TableArray, outcomes: Array
) -> None:
    table, seat = spare[0], worlds[0].seat
    for world in range(len(worlds)):
        for choice in range(len(actions)):
            spare[0] = worlds[world]
            apply_action(table, actions[choice])
            while table.phase != HAND_OVER:
                # A trick's draws are the same after each of the actions, so that luck cancels.
                table.rng = substream(worlds[world].rng, table.seat + MAX_PLAYERS * tricks_left(table))
                apply_action(table, _move(policy, table, 0.0 if table.seat == seat else looseness))
            if policy.sees_scores:
                outcomes[choice, world] = worth_of_hand(table, seat, USUAL_VARIANCE, _MARGIN_WEIGHT)
            else:
                outcomes[choice, world] = hand_margin(table, seat)


@compiled
def _move(policy: Policy, table: Table, temperature: float) -> int:
    if not has_choice(table):
        return lowest_legal_action(table)
    return sampled_action(policy, table, temperature) if temperature else favourite_action(policy, table)
