"""`make_vec` of `Bluke-v0`: the same steps as `SyncVectorEnv` gives, on the batch engine."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from bluke_agents.gym.table_plan import ObservationForm, Opponents, TablePlan, open_final_mask
from bluke_agents.seating import Seating
from bluke_env import BatchEnv, BatchStep, BlukeError, Game
from bluke_env.engine.cards import NUM_ACTIONS
from bluke_env.engine.state import Array
from bluke_env.envs.options import SUBSTITUTING
from bluke_env.errors import checked_integer, checked_seed
from bluke_env.tables import checked_actions


class _LearnerBatch(BatchEnv):
    """A `BatchEnv` whose tables stop only at the learner's turns, and restart a step after they end."""

    def __init__(self, num_envs: int, opponents: Opponents, seat: int | None, **options: Any) -> None:
        players = checked_integer("num_players", options.get("num_players", 4), 2, 4)
        super().__init__(num_envs, copy=False, **options)
        self._plan = TablePlan(players, opponents, seat)
        self._seating = Seating(self._tables, self._plan.agents)
        self._learner_seats = np.zeros(self.num_envs, np.int64)

    def reset(self, seed: int | Sequence[int] | None = None) -> BatchStep:
        super().reset(seed)
        self._seat(self._tables.all_rows)
        return self._play_on()

    def step(self, actions: Any) -> BatchStep:
        self._require_reset()
        tables = self._tables
        playing, ended = tables.all_rows[~tables.done], tables.all_rows[tables.done]
        plain = self._plain_legal_actions(playing, checked_actions(actions, self.num_envs)[playing])
        tables.play(playing, plain)
        if len(ended):
            tables.start_next(ended)
            self._seat(ended)
        return self._play_on()

    def _seat(self, rows: Array) -> None:
        self._learner_seats[rows], occupants = self._plan.seat_everyone(self._tables.records[rows])
        self._seating.occupants[rows, : occupants.shape[1]] = occupants
        self._illegal_actions[rows] = 0

    def _play_on(self) -> BatchStep:
        tables = self._tables
        tables.rewards.fill(0)
        self._seating.play_on()
        if self._finished is not None:
            self._finished += map(tables.match_log, tables.all_rows[tables.done].tolist())
        self._workers.run(self._observe)
        return self._result()

    def _observers(self, block: slice) -> Array:
        return self._learner_seats[block]


class BlukeVectorEnv(VectorEnv):
    """Takes the options of `Bluke-v0`, but for rendering, and `BatchEnv`'s `keep_games`."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        opponents: Opponents = "heuristic",
        seat: int | None = None,
        dict_keys: Sequence[str] | None = None,
        render_mode: None = None,
        **options: Any,
    ) -> None:
        if render_mode is not None:
            raise BlukeError('the batch engine does not render: pass vectorization_mode="sync" to make_vec')
        self._batch = _LearnerBatch(num_envs, opponents, seat, **SUBSTITUTING | options)
        self._form = ObservationForm(self._batch.encoder, dict_keys)
        self.num_envs = self._batch.num_envs
        self.single_observation_space = self._form.space
        self.single_action_space = spaces.Discrete(NUM_ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._masks = np.zeros((self.num_envs, NUM_ACTIONS), np.int8)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """By Gymnasium's convention, an integer seeds table i with `seed + i`."""
        if options:
            raise BlukeError(f'reset options {list(options)} need make_vec(..., vectorization_mode="sync")')
        if seed is not None and np.ndim(seed) == 0:
            super().reset(seed=checked_seed(seed))
            seed = range(int(seed), int(seed) + self.num_envs)
        return self._observe(self._batch.reset(seed))

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        step = self._batch.step(actions)
        observation, info = self._observe(step)
        rewards = step.rewards[np.arange(self.num_envs), step.seat].astype(np.float64)
        return observation, rewards, step.done.copy(), np.zeros_like(step.done), info

    def action_masks(self) -> Array:
        return self._masks.astype(np.bool_)

    def finished_games(self) -> list[Game]:
        """With `keep_games=True`, the matches that have ended since the last call."""
        return self._batch.finished_games()

    def close_extras(self, **kwargs: Any) -> None:
        self._batch.close()

    def _observe(self, step: BatchStep) -> tuple[Any, dict[str, Any]]:
        self._masks = open_final_mask(step.action_mask, step.done)
        info = {"action_mask": self._masks.copy(), "seat": step.seat.copy(), **step.info}
        info |= {f"_{key}": np.ones(self.num_envs, np.bool_) for key in info}
        return self._form.pack(step.observation.astype(np.float32), self._masks), info
