"""A recurrent learner's states through one hand of self-play."""

import numpy as np

from bluke_agents.networks.network import Network
from bluke_agents.networks.unrolling import TURNS_IN_HAND
from bluke_agents.players.memory import SeatStates
from bluke_agents.players.seating import Seating
from bluke_agents.training.runs.config import SELF
from bluke_env import BatchEnv
from bluke_env.engine.state import MAX_PLAYERS, Array


class Recall:
    """The states outlast it in the seating, beside the opponents'."""

    def __init__(self, network: Network, env: BatchEnv, seating: Seating, rng: np.random.Generator) -> None:
        self._first, self._matches = network.first_state(), env.matches_begun
        self._states = seating.states.setdefault(SELF, SeatStates(self._first))
        # From a random start, so that no other thread or update has the same numbers.
        hands = rng.integers(2**56) + np.arange(env.num_envs * MAX_PLAYERS).reshape(-1, MAX_PLAYERS)
        self._latest_turns = TURNS_IN_HAND * hands

    def before(self, rows: Array, seats: Array) -> tuple[Array, Array]:
        """The `states` and `turns` of those seats' next decisions."""
        states, is_first = self._states.take(rows, seats, self._matches[rows], self._first)
        self._latest_turns[rows, seats] += ~is_first
        return states, self._latest_turns[rows, seats]

    def keep(self, rows: Array, seats: Array, states: Array) -> None:
        self._states.put(rows, seats, self._matches[rows], states)
