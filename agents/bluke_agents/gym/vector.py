"""`make_vec` of `Bluke-v0`: the same steps as `SyncVectorEnv` gives, on the batch engine."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from bluke_agents.gym.seeding import SeededDeals
from bluke_agents.gym.table_plan import ObservationForm, Opponents, TablePlan, open_final_mask
from bluke_agents.players.seating import Seating
from bluke_env import BatchEnv, BatchStep, BlukeError, Game
from bluke_env.engine.actions import NUM_ACTIONS
from bluke_env.engine.state import Array
from bluke_env.envs.options import SUBSTITUTING
from bluke_env.envs.tables import checked_actions
from bluke_env.errors import checked_integer


class BlukeVectorEnv(SeededDeals, VectorEnv):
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
        players = checked_integer("num_players", options.get("num_players", 4), 2, 4)
        self._batch = BatchEnv(num_envs, copy=False, autoreset=False, **SUBSTITUTING | options)
        self._plan = TablePlan(players, opponents, seat, self._batch.num_envs)
        self._form = ObservationForm(self._batch.encoder, dict_keys)
        self.num_envs = self._batch.num_envs
        self.single_observation_space = self._form.space
        self.single_action_space = spaces.Discrete(NUM_ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._masks = np.zeros((self.num_envs, NUM_ACTIONS), np.int8)
        self._seating = Seating(self.num_envs, self._plan.players)
        self._rows = np.arange(self.num_envs)
        self._seats = np.zeros(self.num_envs, np.int64)
        self._over = np.zeros(self.num_envs, np.bool_)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """By Gymnasium's convention, an integer seeds table i with `seed + i`, and a list may hold None."""
        rows = self._rows_to_reset(options or {})
        chosen = slice(None) if rows is None else rows
        if isinstance(seed, list | tuple | range) or np.ndim(seed) == 1:
            if len(seed) != self.num_envs:
                raise BlukeError(f"{self.num_envs} tables need {self.num_envs} seeds, not {len(seed)}")
            step = self._batch.reset([seed[row] for row in self._rows[chosen]], rows=rows)
            self._note_seeds(self._batch.records["seed"].tolist())
        else:
            with self._seeded(seed) as first:
                seeds = None if first is None else [first + row for row in self._rows[chosen].tolist()]
                step = self._batch.reset(seeds, rows=rows)
        self._seat_everyone(self._rows[chosen])
        self._move_opponents()
        return self._observe(step)

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        """A table whose match has just ended ignores its action, and starts the next match."""
        playing, ended = self._rows[~self._over], self._rows[self._over]
        step = self._batch.step(checked_actions(actions, self.num_envs)[playing], rows=playing, observe=False)
        rewards = self._earned(step)
        if len(ended):
            step = self._batch.reset(rows=ended)
            self._seat_everyone(ended)
        rewards += self._move_opponents()
        observation, info = self._observe(step)
        return observation, rewards, self._over.copy(), np.zeros_like(self._over), info

    def action_masks(self) -> Array:
        return self._masks.astype(np.bool_)

    def finished_games(self) -> list[Game]:
        """With `keep_games=True`, the matches that have ended since the last call."""
        return self._batch.finished_games()

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_batch"):  # older Gymnasium also closes a view whose options were refused
            self._batch.close()

    def _rows_to_reset(self, options: dict[str, Any]) -> Array | None:
        """None for all."""
        if others := [name for name in options if name != "reset_mask"]:
            raise BlukeError(f'reset options {others} need make_vec(..., vectorization_mode="sync")')
        if not options:
            return None
        mask = options["reset_mask"]
        if not (isinstance(mask, np.ndarray) and (mask.shape, mask.dtype) == (self._over.shape, np.bool_)):
            raise BlukeError(f"reset_mask must be an array of {self.num_envs} booleans")
        return self._rows[mask]

    def _seat_everyone(self, rows: Array) -> None:
        self._seats[rows], occupants = self._plan.seat_everyone(self._batch.records[rows])
        self._seating.occupants[rows, : occupants.shape[1]] = occupants
        self._over[rows] = False

    def _move_opponents(self) -> Array:
        """Play until every table waits for the learner or has ended. Returns what the learner earned."""
        rewards = np.zeros(self.num_envs)
        rows, actions = self._seating.moves_in(self._batch, self._rows)
        while len(rows):
            rewards += self._earned(self._batch.step(actions, rows=rows, observe=False))
            rows, actions = self._seating.moves_in(self._batch, rows)
        return rewards

    def _earned(self, step: BatchStep) -> Array:
        self._over |= step.done
        return step.rewards[self._rows, self._seats].astype(np.float64)

    def _observe(self, step: BatchStep) -> tuple[Any, dict[str, Any]]:
        self._masks = open_final_mask(self._batch.action_masks(), self._over)
        info = {"action_mask": self._masks.copy(), "seat": self._seats.copy(), **step.info}
        info |= {f"_{key}": np.ones(self.num_envs, np.bool_) for key in info}
        return self._form.pack(self._batch.observe(self._seats).astype(np.float32), self._masks), info
