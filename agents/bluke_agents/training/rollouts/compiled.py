"""Self-play of the built-in network on a CPU, with whole hands played in compiled code.

A step through Python costs as much as hundreds of decisions, and threads have to take turns at it.
"""

import math
from typing import NamedTuple

import numpy as np
import torch

from bluke_agents.networks.choices import MAX_CHOICES, has_choice
from bluke_agents.networks.compiled.policy import (
    Policy,
    best_choice,
    can_compile,
    fill_logits,
    look_at,
    new_policy,
    weights_of,
)
from bluke_agents.networks.decisions import CHOICE_COLUMNS, describe_choices
from bluke_agents.networks.precision import padded_length
from bluke_agents.training.algorithms.base import Algorithm
from bluke_agents.training.rollouts.base import ROWS_FOR_CRITIC, Draws, Rollout
from bluke_agents.training.rollouts.curriculum import NO_DRAW, random_bid
from bluke_agents.training.rollouts.league import League
from bluke_env.engine.jit import IS_COMPILING, compiled
from bluke_env.engine.memory import put_table
from bluke_env.engine.moves import apply_action, lowest_legal_action
from bluke_env.engine.rng import random_fraction
from bluke_env.engine.state import (
    BIDDING,
    HAND_OVER,
    MAX_HAND_SIZE,
    MAX_PLAYERS,
    TABLE,
    Array,
    Table,
    TableArray,
)

PROFILED_AS = "Compiled hands"

_WIDEST = 256  # beyond which a position's weights leave the nearer caches, and batches are quicker
_MOST_IN_HAND = MAX_PLAYERS * MAX_HAND_SIZE  # decisions


class _Notes(NamedTuple):
    """A row for each decision."""

    tables: TableArray
    features: Array
    rows: Array
    observations: Array
    choices: Array
    log_probabilities: Array


class CompiledRollout(Rollout):
    @staticmethod
    def suits(algorithm: Algorithm, league: League) -> bool:
        network, follows_policy = algorithm.network, type(algorithm).explore is Algorithm.explore
        is_quicker = IS_COMPILING and network.device.type == "cpu" and network.shape.width <= _WIDEST
        return league.is_self_alone and follows_policy and can_compile(network) and is_quicker

    def _play(self, finished: TableArray, draws: Draws, rng: np.random.Generator) -> int:
        network, host = self._algorithm.network, self.buffer.host
        policy = new_policy(weights_of(network), network.scores_from)
        tables = np.empty(ROWS_FOR_CRITIC, TABLE)
        features = np.zeros((ROWS_FOR_CRITIC, network.shape.width), np.float32)
        columns = self._rows, host["observations"], host["choices"], host["log_probabilities"]
        logits, played, count = np.empty(MAX_CHOICES, np.float32), 0, 0
        scores_before = finished["scores"].copy()
        finished["rng"] = rng.integers(2**64, size=len(finished), dtype=np.uint64)
        while played < len(finished):
            notes = _Notes(tables, features, *(column[count:] for column in columns))
            with torch.profiler.record_function(PROFILED_AS):
                played, made = _play_tables(finished, played, draws, policy, logits, notes)
            self._describe(tables[:made], count)
            if self._algorithm.uses_critic:
                self._value(torch.from_numpy(features[: padded_length(made)]), count)
            count += made
        self._deal_next(finished)
        finished["scores"] = scores_before
        return count

    def _describe(self, tables: TableArray, start: int) -> None:
        host, rows, at = self.buffer.host, np.arange(len(tables)), slice(start, start + len(tables))
        seats = self._seats[at] = tables["seat"]
        host["further_tricks"][at] = -tables["tricks"][rows, seats]
        describe_choices(tables, rows, True, *(host[name][at] for name in CHOICE_COLUMNS))
        self._describe_hidden(tables, rows, start)

    def _deal_next(self, finished: TableArray) -> None:
        goes_on = finished["hand_index"] < self._algorithm.config.last_hand_with_choice
        rows = np.flatnonzero(goes_on)
        seeds, hand_indices, scores = (finished[name][rows] for name in ("seed", "hand_index", "scores"))
        self.env.reset(seeds, rows=rows, hands_played=hand_indices + 1, scores=scores)
        self.env.reset(rows=np.flatnonzero(~goes_on))


@compiled
def _play_tables(
    tables: TableArray, row: int, draws: Draws, policy: Policy, logits: Array, notes: _Notes
) -> tuple[int, int]:
    """From `row` on, while the notes have room. Returns the next row, and the number of decisions."""
    made = 0
    while row < len(tables) and made + _MOST_IN_HAND <= len(notes.tables):
        table = tables[row]
        while table.phase != HAND_OVER:
            action = lowest_legal_action(table)
            if has_choice(table):
                open_logits = logits[: look_at(policy, table)]
                fill_logits(policy, table, open_logits)
                choice, chance = _draw(table, open_logits)
                action = policy.actions[choice]
                put_table(notes.tables, made, table)
                notes.rows[made] = row
                notes.choices[made], notes.log_probabilities[made] = choice, math.log(chance)
                _copy(policy.features, notes.observations[made])
                _copy(policy.hidden, notes.features[made])
                if table.phase == BIDDING and draws.bids[row, table.seat] != NO_DRAW:
                    action = random_bid(table, action, draws.bids[row, table.seat])
                else:
                    made += not draws.is_ignored[row, table.seat]
            apply_action(table, action)
        row += 1
    return row, made


@compiled
def _draw(table: Table, logits: Array) -> tuple[int, float]:
    """A choice and its chance, from the table's stream. This overwrites the logits, and allows NaN."""
    choice, total = best_choice(logits), 0.0
    peak = logits[choice]
    for each in range(len(logits)):
        logits[each] = math.exp(logits[each] - peak)
        total += logits[each]
    draw = random_fraction(table) * total
    for each in range(len(logits)):
        choice = each if draw >= 0 and logits[each] > 0 else choice
        draw -= logits[each]
    return choice, logits[choice] / total


@compiled
def _copy(source: Array, target: Array) -> None:
    for index in range(len(target)):
        target[index] = source[index]
