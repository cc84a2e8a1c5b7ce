"""The RLlib view: a turn-based `MultiAgentEnv` with the keys that RLlib's masking module reads."""

from typing import Any

import numpy as np
from gymnasium import spaces
from ray.rllib.env.multi_agent_env import MultiAgentEnv

from bluke_env.engine.actions import NUM_ACTIONS, TAP
from bluke_env.engine.state import Array
from bluke_env.envs.aec import BlukeEnv
from bluke_env.envs.options import SUBSTITUTING
from bluke_env.game import Game


class BlukeMultiAgentEnv(MultiAgentEnv):
    """A seat is paid when it next observes: all that it has earned since it last acted."""

    def __init__(self, config: dict[str, Any] | None = None) -> None:
        super().__init__()
        self._aec = BlukeEnv(**SUBSTITUTING | dict(config or {}))
        self.possible_agents = list(self._aec.possible_agents)
        self.agents = list(self.possible_agents)
        mask = spaces.Box(0, 1, (NUM_ACTIONS,), np.float32)
        space = spaces.Dict({"observations": self._aec.encoder.layout.space(), "action_mask": mask})
        self.observation_spaces = dict.fromkeys(self.possible_agents, space)
        self.action_spaces = dict(self._aec.action_spaces)

    @property
    def game(self) -> Game:
        return self._aec.game

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        self._aec.reset(seed, options)
        self._unpaid = dict.fromkeys(self._aec.possible_agents, 0.0)
        agent = self._aec.agent_selection
        return {agent: self._observe(agent)}, {agent: dict(self._aec.infos[agent])}

    def step(self, action_dict: dict[Any, Any]) -> tuple[Any, Any, Any, Any, Any]:
        aec = self._aec
        aec.step(action_dict.get(aec.agent_selection))
        for agent, reward in aec.rewards.items():
            self._unpaid[agent] += reward
        over = aec.game.is_over
        observers = aec.possible_agents if over else [aec.agent_selection]
        rewards = {agent: self._unpaid[agent] for agent in observers}
        self._unpaid |= dict.fromkeys(observers, 0.0)
        return (
            {agent: self._observe(agent) for agent in observers},
            rewards,
            dict.fromkeys([*observers, "__all__"], over),
            dict.fromkeys([*observers, "__all__"], False),
            {agent: dict(aec.infos[agent]) for agent in observers},
        )

    def _observe(self, agent: str) -> dict[str, Array]:
        seen = self._aec.observe(agent)
        seen["action_mask"][TAP] |= self.game.is_over  # the policy also runs on a last observation
        return {"observations": seen["observation"], "action_mask": seen["action_mask"].astype(np.float32)}
