"""One thread's share of self-play: some tables, each of which plays one hand for every update."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bluke_agents.networks.network import POINTS_PER_UNIT
from bluke_agents.networks.open_hands import fill_holders, fill_open_hands
from bluke_agents.networks.precision import padded_length
from bluke_agents.players.seating import LEARNER, Seating
from bluke_agents.training.algorithms.base import Algorithm
from bluke_agents.training.batch import LAST
from bluke_agents.training.hardware import Hardware
from bluke_agents.training.rollouts.buffer import Buffer
from bluke_agents.training.rollouts.curriculum import NO_DRAW, draws_for_bids, stack_some_decks
from bluke_agents.training.rollouts.outcomes import hand_outcomes
from bluke_agents.training.rollouts.playout_features import fill_playout_features
from bluke_agents.training.teachers import as_bytes
from bluke_env import BatchEnv
from bluke_env.engine.jit import compiled
from bluke_env.engine.rewards import REWARDS
from bluke_env.engine.scoring import bid_made
from bluke_env.engine.state import MAX_PLAYERS, TABLE, Array, TableArray
from bluke_env.envs.workers import Workers

ROWS_FOR_CRITIC = 2048  # that are worth a call

_WRITTEN_LAST = (
    "choices",
    "log_probabilities",
    "outcomes",
    "further_tricks",
    "following",
    "holders",
    "lots",
    "tables",
)


class Draws(NamedTuple):
    """What is drawn for each `[table, seat]` before a hand."""

    is_ignored: Array  # its deal is rigged against it
    bids: Array  # for `random_bid`
    lots: Array


class Played(NamedTuple):
    """The number of decisions in the buffer, and the bids that the learner chose."""

    decisions: int
    bids: Array
    bids_made: Array


class Rollout(ABC):
    def __init__(
        self, env: BatchEnv, algorithm: Algorithm, hardware: Hardware, engine: Workers, room: int
    ) -> None:
        self.env, self.seating = env, Seating(env.num_envs, [])
        self._algorithm, self._hardware, self._engine = algorithm, hardware, engine
        capacity = room + padded_length(env.num_envs + ROWS_FOR_CRITIC)
        self.buffer = Buffer(algorithm.network, capacity, len(algorithm.config.hand_sizes))
        self._rows, self._seats = np.empty((2, room), np.int64)

    @torch.no_grad()
    def play_hands(self, rng: np.random.Generator) -> Played:
        """Play a hand at every table, and leave the learner's choices in `buffer`."""
        self.buffer.reclaim()
        config = self._algorithm.config
        is_ignored = stack_some_decks(self.env, config.lopsided_deals, rng)
        finished, lots = self.env.records.copy(), rng.random(is_ignored.shape, np.float32)
        draws = Draws(is_ignored, draws_for_bids(finished, config.random_bids, rng), lots)
        with self._hardware.mixed_precision():
            count = self._play(finished, draws, rng)
        self._look_back(finished, is_ignored.sum(1) == 0, lots, count)
        bids, tricks = finished["bids"], finished["tricks"]
        is_seated = np.arange(MAX_PLAYERS) < finished["players"][:, None]
        learners = (self.seating.occupants == LEARNER) & is_seated & ~is_ignored & (draws.bids == NO_DRAW)
        return Played(count, bids[learners], bid_made(bids, tricks)[learners])

    @abstractmethod
    def _play(self, finished: TableArray, draws: Draws, rng: np.random.Generator) -> int:
        """Take each table to its next hand, and give `finished` the bids and tricks of this one, unscored.

        Returns the number of decisions. Each has its row in `_rows`, `_seats` and the buffer, where
        `further_tricks` starts at minus the seat's tricks so far.
        """

    def _describe_hidden(self, tables: TableArray, rows: Array, start: int) -> None:
        """What the seat cannot see, but the critic and the belief's loss may; and the table, for teachers."""
        algorithm, at = self._algorithm, slice(start, start + len(rows))
        open_hands = self.buffer.host["open_hands"][at]
        _copy_rows(as_bytes(tables), rows, self.buffer.host["tables"][at])
        if algorithm.uses_critic:
            fill_open_hands(tables, rows, open_hands)
        if algorithm.uses_critic and (playouts := algorithm.network.shape.critic_playouts):
            fill_playout_features(tables, rows, playouts, np.empty(1, TABLE), open_hands)
        if algorithm.config.belief_weight:
            fill_holders(tables, rows, self.buffer.host["holders"][at])

    def _value(self, features: Tensor, start: int) -> None:
        """Ask the critic about the rows from `start` on. `features` has a `padded_length`."""
        network, at = self._algorithm.network, slice(start, start + len(features))
        self.buffer.device["values"][at] = network.value(features, *self.buffer.send(["open_hands"], at))

    def _look_back(self, finished: TableArray, is_fair: Array, lots: Array, count: int) -> None:
        """Give each decision what came of it."""
        config, host = self._algorithm.config, self.buffer.host
        rows, seats = self._rows[:count], self._seats[:count]
        outcomes = hand_outcomes(finished, is_fair, REWARDS.index(config.reward), config.margin_weight)
        host["outcomes"][:count] = outcomes[rows, seats] / POINTS_PER_UNIT
        host["further_tricks"][:count] += finished["tricks"][rows, seats]
        host["lots"][:count] = lots[rows, seats]
        _link_decisions(rows, seats, np.full(outcomes.shape, LAST), host["following"])
        self.buffer.send(_WRITTEN_LAST, slice(count))


@compiled
def _link_decisions(rows: Array, seats: Array, latest: Array, following: Array) -> None:
    for index in range(len(rows) - 1, -1, -1):
        following[index] = latest[rows[index], seats[index]]
        latest[rows[index], seats[index]] = index


@compiled
def _copy_rows(source: Array, rows: Array, target: Array) -> None:
    """As much of each as the target has room for."""
    for index in range(len(rows)):
        whole, part = source[rows[index]], target[index]
        for place in range(len(part)):
            part[place] = whole[place]
