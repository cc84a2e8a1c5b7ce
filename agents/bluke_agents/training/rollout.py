"""One thread's share of self-play: some tables, each of which plays one hand for every update."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bluke_agents.learning.decisions import Decisions, describe_choices, reads_slots
from bluke_agents.learning.network import POINTS_PER_UNIT
from bluke_agents.learning.open_hands import fill_holders, fill_open_hands
from bluke_agents.learning.precision import padded_length
from bluke_agents.seating import LEARNER, Seating
from bluke_agents.training.algorithm import Algorithm
from bluke_agents.training.batch import LAST
from bluke_agents.training.buffer import Buffer
from bluke_agents.training.foresight import fill_foresight
from bluke_agents.training.hardware import Hardware
from bluke_agents.training.outcomes import hand_outcomes
from bluke_agents.training.variety import stack_some_decks
from bluke_env import BatchEnv
from bluke_env.kernel import (
    MAX_PLAYERS,
    REWARDS,
    SCORE_FEATURES,
    TABLE,
    Array,
    TableArray,
    Workers,
    bid_made,
    compiled,
    first_suit,
    relabel_action,
)

_ROWS_FOR_CRITIC = 2048  # that are worth a call
_WRITTEN_LAST = ("choices", "log_probabilities", "outcomes", "further_tricks", "following", "holders")


class Played(NamedTuple):
    """The number of decisions in the buffer, and the bids of the learner's seats."""

    decisions: int
    bids: Array
    bids_made: Array


class Rollout:
    def __init__(
        self, env: BatchEnv, algorithm: Algorithm, hardware: Hardware, engine: Workers, room: int
    ) -> None:
        self.env, self.seating = env, Seating(env.num_envs, [])
        self._algorithm, self._hardware, self._engine = algorithm, hardware, engine
        self.buffer = Buffer(algorithm.network, room + padded_length(env.num_envs + _ROWS_FOR_CRITIC))
        self._rows, self._seats = np.empty((2, room), np.int64)

    @torch.no_grad()
    def play_hands(self, rng: np.random.Generator) -> Played:
        """Play a hand at every table, and leave the learner's choices in `buffer`."""
        env, seating = self.env, self.seating
        is_victim = stack_some_decks(env, self._algorithm.config.lopsided_deals, rng)
        finished, lots = env.records.copy(), rng.random((env.num_envs, MAX_PLAYERS), np.float32)
        playing, actions, count, valued = np.arange(env.num_envs), np.empty(env.num_envs, np.int64), 0, 0
        unvalued: list[Tensor] = []  # the features of the decisions from `valued` on
        with self._hardware.mixed_precision():
            while len(playing):
                if seating.agents:
                    with self._hardware.mixed_precision(not any(each.runs_python for each in seating.agents)):
                        rows, moves = seating.agents_moves(env, playing)
                    actions[rows] = moves
                rows = seating.turns(env.records, LEARNER, playing)
                if (unheeded := is_victim[rows, env.records["seat"][rows]]).any():
                    # `count` stays, so the next decisions are written over these.
                    self._decide(rows[unheeded], slice(count, count + unheeded.sum()), lots, rng, actions)
                    rows = rows[~unheeded]
                if len(rows):
                    unvalued.append(self._decide(rows, slice(count, count + len(rows)), lots, rng, actions))
                    count += len(rows)
                step = env.step(actions[playing], rows=playing, observe=False)
                playing = playing[: _close_hands(step.hand_done, step.bids, step.tricks, finished, playing)]
                if count - valued >= (_ROWS_FOR_CRITIC if len(playing) else 1):
                    if self._algorithm.uses_critic:
                        self._value(torch.cat(unvalued), valued)
                    unvalued, valued = [], count
        self._look_back(finished, is_victim.sum(1) == 0, count)
        bids, tricks = finished["bids"], finished["tricks"]
        learners = (seating.occupants == LEARNER) & (np.arange(MAX_PLAYERS) < finished["players"][:, None])
        learners &= ~is_victim
        return Played(count, bids[learners], bid_made(bids, tricks)[learners])

    def _decide(
        self, rows: Array, at: slice, lots: Array, rng: np.random.Generator, actions: Array
    ) -> Tensor:
        """Fill `actions[rows]`, and the buffer's rows `at`. Returns the body's features."""
        algorithm, network, buffer = self._algorithm, self._algorithm.network, self.buffer
        self._describe(rows, at, lots)
        # Rows past the end hold old decisions, whose results are dropped.
        padded = slice(at.start, at.start + padded_length(len(rows)))
        *columns, own_lots = buffer.send((*Decisions._fields, "lots"), padded)
        decisions = Decisions(*columns)
        outputs = network(decisions)
        log_chances = algorithm.explore(decisions, outputs, own_lots).float()
        offered, choices, logs = (
            buffer.host[name][at] for name in ("actions", "choices", "log_probabilities")
        )
        chances = log_chances.softmax(1).numpy(force=True)
        _draw_moves(self.env.records, rows, chances, rng.random(len(rows)), offered, choices, logs, actions)
        return outputs.features[: len(rows)]

    def _value(self, features: Tensor, start: int) -> None:
        length, network = padded_length(len(features)), self._algorithm.network
        padded = slice(start, start + length)
        features = functional.pad(features, (0, 0, 0, length - len(features)))
        self.buffer.device["values"][padded] = network.value(
            features, *self.buffer.send(["open_hands"], padded)
        )

    def _describe(self, rows: Array, at: slice, lots: Array) -> None:
        algorithm, records = self._algorithm, self.env.records
        host = {name: column[at] for name, column in self.buffer.host.items()}
        seats, by_slot = self._seats[at], reads_slots(self.env.encoder)
        _note_turns(records, rows, lots, self._rows[at], seats, host["lots"], host["further_tricks"])
        self.env.observe(seats, rows=rows, out=host["observations"])
        if by_slot and not algorithm.network.sees_scores:
            host["observations"][:, SCORE_FEATURES] = 0

        def describe(share: slice) -> None:
            describe_choices(
                records, rows[share], by_slot, *(host[name][share] for name in Decisions._fields[1:])
            )
            if algorithm.uses_critic:
                fill_open_hands(records, rows[share], host["open_hands"][share])
            if algorithm.uses_critic and (playouts := algorithm.network.shape.critic_playouts):
                fill_foresight(records, rows[share], playouts, np.empty(1, TABLE), host["open_hands"][share])
            if algorithm.config.belief_weight:
                fill_holders(records, rows[share], host["holders"][share])

        self._engine.run(describe, len(rows))

    def _look_back(self, finished: TableArray, is_fair: Array, count: int) -> None:
        """Give each decision what came of it."""
        config, host = self._algorithm.config, self.buffer.host
        rows, seats = self._rows[:count], self._seats[:count]
        outcomes = hand_outcomes(finished, is_fair, REWARDS.index(config.reward), config.margin_weight)
        host["outcomes"][:count] = outcomes[rows, seats] / POINTS_PER_UNIT
        host["further_tricks"][:count] += finished["tricks"][rows, seats]
        _link_decisions(rows, seats, np.full(outcomes.shape, LAST), host["following"])
        self.buffer.send(_WRITTEN_LAST, slice(count))


@compiled
def _note_turns(
    tables: TableArray,
    rows: Array,
    lots: Array,
    own_rows: Array,
    seats: Array,
    own_lots: Array,
    further: Array,
) -> None:
    """`further` starts at minus the tricks so far, and gains the seat's total when the hand ends."""
    for index, row in enumerate(rows):
        seat = tables[row].seat
        own_rows[index], seats[index], own_lots[index] = row, seat, lots[row, seat]
        further[index] = -tables[row].tricks[seat]


@compiled
def _draw_moves(
    tables: TableArray,
    rows: Array,
    chances: Array,
    draws: Array,
    open_actions: Array,
    choices: Array,
    log_probabilities: Array,
    actions: Array,
) -> None:
    """Whatever the chances, NaN included, the move is legal."""
    for index, row in enumerate(rows):
        choice, draw = 0, draws[index]
        for each in range(chances.shape[1]):
            if draw >= 0 and chances[index, each] > 0 and open_actions[index, each] >= 0:
                choice = each
            draw -= chances[index, each]
        choices[index], log_probabilities[index] = choice, np.log(chances[index, choice])
        actions[row] = relabel_action(open_actions[index, choice], first_suit(tables[row], True))


@compiled
def _close_hands(hand_done: Array, bids: Array, tricks: Array, finished: TableArray, playing: Array) -> int:
    """Note the hands that have ended, move the other tables to the front of `playing`, and count those."""
    still_playing = 0
    for row in playing:
        if hand_done[row]:
            for seat in range(finished[row].players):
                finished[row].bids[seat], finished[row].tricks[seat] = bids[row, seat], tricks[row, seat]
        else:
            playing[still_playing] = row
            still_playing += 1
    return still_playing


@compiled
def _link_decisions(rows: Array, seats: Array, latest: Array, following: Array) -> None:
    for index in range(len(rows) - 1, -1, -1):
        following[index] = latest[rows[index], seats[index]]
        latest[rows[index], seats[index]] = index
