"""`Bluke-v0`."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from bluke_agents.gym.seeding import SeededDeals
from bluke_agents.gym.table_plan import ObservationForm, Opponents, TablePlan, open_final_mask
from bluke_agents.players.seating import MatchSeats
from bluke_env import BlukeError, Game, PlayerView
from bluke_env.encoders.suits import relabel_action
from bluke_env.engine.actions import NUM_ACTIONS
from bluke_env.engine.state import Array
from bluke_env.envs.aec import BlukeEnv
from bluke_env.envs.options import SUBSTITUTING
from bluke_env.errors import as_integer, checked_choice, checked_flag
from bluke_env.game import copy_table
from bluke_env.render import RENDER_MODES, render_game


class BlukeGymEnv(SeededDeals, gymnasium.Env[Any, Any]):
    """A step is the learner's move and the opponents' after it, and pays all that these earned it.

    `seat=None` draws the learner's seat for each match. `open_hands` renders every seat's cards.
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": 2}  # noqa: RUF012

    def __init__(
        self,
        opponents: Opponents = "heuristic",
        seat: int | None = None,
        dict_keys: Sequence[str] | None = None,
        render_mode: str | None = None,
        open_hands: bool = False,
        *,
        frameskip: int = 1,
        **options: Any,
    ) -> None:
        if as_integer(frameskip) != 1:  # TorchRL always passes it
            raise BlukeError(f"frameskip must be 1, since a card cannot be played twice, not {frameskip!r}")
        self._aec = BlukeEnv(**SUBSTITUTING | options)
        self._canonical = bool(options.get("canonical_suits"))
        self._plan = TablePlan(self._aec.rules.num_players, opponents, seat, tables=1)
        self._form = ObservationForm(self._aec.encoder, dict_keys)
        self._open_hands = checked_flag("open_hands", open_hands)
        self.render_mode = checked_choice("render_mode", render_mode, (None, *RENDER_MODES))
        self.observation_space = self._form.space
        self.action_space = spaces.Discrete(NUM_ACTIONS)
        self._seat, self._seats = 0, MatchSeats()
        self._mask = np.zeros(NUM_ACTIONS, np.int8)

    @property
    def game(self) -> Game:
        """The match in progress, hidden cards and all."""
        return self._aec.game

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        with self._seeded(seed) as dealing_seed:
            self._aec.reset(dealing_seed, options)
        seats, occupants = self._plan.seat_everyone(copy_table(self.game))
        self._seat, self._occupants = int(seats[0]), occupants[0].tolist()
        self._seats.clear()
        self._move_opponents()
        return self._observe()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self.game.is_over:
            raise BlukeError("the match is over: call reset()")
        self._aec.step(action)
        reward = self._aec.rewards[self._learner] + self._move_opponents()
        observation, info = self._observe()
        return observation, reward, self.game.is_over, False, info

    def action_masks(self) -> Array:
        return self._mask.astype(np.bool_)

    def view(self) -> PlayerView:
        """All that the learner may know, in plain ids."""
        return self.game.view(self._seat)

    def render(self) -> Any:
        return render_game(self.game, self.render_mode, None if self._open_hands else self._seat)

    @property
    def _learner(self) -> str:
        return self._aec.possible_agents[self._seat]

    def _move_opponents(self) -> float:
        reward = 0.0
        while (seat := self.game.to_act) is not None and seat != self._seat:
            trump = self.game.view(seat).trump if self._canonical else None
            action = self._seats.move(self._plan.players[self._occupants[seat]], self.game)
            self._aec.step(relabel_action(action, trump) if trump else action)
            reward += self._aec.rewards[self._learner]
        return reward

    def _observe(self) -> tuple[Any, dict[str, Any]]:
        seen = self._aec.observe(self._learner)
        self._mask = open_final_mask(seen["action_mask"], self.game.is_over)
        if self.render_mode == "human":
            self.render()
        info = {"action_mask": self._mask.copy(), "seat": self._seat, **self._aec.infos[self._learner]}
        return self._form.pack(seen["observation"], self._mask), info
