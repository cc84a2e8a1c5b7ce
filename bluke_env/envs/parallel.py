"""The PettingZoo parallel view: every agent may send an action, and only the seat to act is heard."""

from collections.abc import Mapping
from typing import Any

from gymnasium import spaces
from pettingzoo import ParallelEnv

from bluke_env.engine.actions import TAP
from bluke_env.engine.state import Array
from bluke_env.envs.aec import NO_MATCH, BlukeEnv, Observation
from bluke_env.envs.options import SUBSTITUTING
from bluke_env.errors import BlukeError, IllegalActionError, checked_flag
from bluke_env.game import Game
from bluke_env.view import PlayerView

Infos = dict[str, dict[str, Any]]


class BlukeParallelEnv(ParallelEnv[str, Observation, Any]):
    """`for_tensors=True` suits libraries that make a tensor of every info and sample for every agent."""

    metadata = BlukeEnv.metadata
    _for_tensors = False  # in a pickle from the first release

    def __init__(self, render_mode: str | None = None, *, for_tensors: bool = False, **options: Any) -> None:
        self._aec = BlukeEnv(render_mode, **SUBSTITUTING | options)
        self._for_tensors = checked_flag("for_tensors", for_tensors)
        self.render_mode = render_mode
        self.possible_agents = self._aec.possible_agents
        self.agents: list[str] = []
        self.observation_spaces = self._aec.observation_spaces
        self.action_spaces = self._aec.action_spaces
        self.state_space = self._aec.state_space

    @property
    def game(self) -> Game:
        return self._aec.game

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Observation], Infos]:
        self._aec.reset(seed, options)
        self.agents = self.possible_agents.copy()
        return self._observations(), self._infos()

    def step(
        self, actions: dict[str, Any]
    ) -> tuple[dict[str, Observation], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        if not self.agents:
            raise BlukeError(NO_MATCH)
        aec = self._aec
        if not isinstance(actions, Mapping) or aec.agent_selection not in actions:
            raise IllegalActionError(
                f"actions must be a dict with an entry for {aec.agent_selection}, who is to act"
            )
        aec.step(actions[aec.agent_selection])
        if aec.game.is_over:
            self.agents = []
        return self._observations(), {**aec.rewards}, {**aec.terminations}, {**aec.truncations}, self._infos()

    def view(self, agent: str) -> PlayerView:
        return self._aec.view(agent)

    def state(self) -> Array:
        return self._aec.state()

    def render(self) -> Any:
        return self._aec.render()

    def _observations(self) -> dict[str, Observation]:
        observations = {agent: self._aec.observe(agent) for agent in self.possible_agents}
        if self._for_tensors:
            for seen in observations.values():
                seen["action_mask"][TAP] |= not seen["action_mask"].any()
        return observations

    def _infos(self) -> Infos:
        name, seat = self._aec.agent_selection, self.game.to_act or 0
        active: dict[str, Any] = {"active_seat": seat} if self._for_tensors else {"active_agent": name}
        return {agent: info | active for agent, info in self._aec.infos.items()}
