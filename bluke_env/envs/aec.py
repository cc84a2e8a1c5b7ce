"""The PettingZoo AEC environment. It checks its own input, so it needs no wrappers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from bluke_env.encoders.full_state import STATE_LAYOUT, fill_states
from bluke_env.encoders.suits import plain_action, relabel_action
from bluke_env.engine.actions import NUM_ACTIONS
from bluke_env.engine.cards import NO_SUIT
from bluke_env.engine.rewards import REWARDS, pay_hand
from bluke_env.engine.rng import next_match_seed
from bluke_env.engine.state import RULES_VERSION, Array
from bluke_env.envs.options import parse_options, warn_of_substitution
from bluke_env.errors import (
    BlukeError,
    IllegalActionError,
    as_integer,
    checked_choice,
    checked_integer,
    suggestion,
)
from bluke_env.game import Game, finished_hand_of, illegal_action, make_move, tables_of
from bluke_env.render import RENDER_MODES, render_game
from bluke_env.view import PlayerView

Observation = dict[str, Array]

NO_MATCH = "no match is in progress: call reset()"

_RESET_OPTIONS = ("dealer", "decks")
_FLOAT32, _INT8 = np.dtype(np.float32), np.dtype(np.int8)  # which NumPy would look up at every step


class BlukeEnv(AECEnv[str, Observation, Any]):
    """One match at a time, a seat at a time. `render_seat` limits rendering to what that seat sees."""

    metadata = {  # noqa: RUF012
        "name": f"bluke_v{RULES_VERSION}",
        "render_modes": list(RENDER_MODES),
        "render_fps": 2,
        "is_parallelizable": False,
    }

    def __init__(
        self, render_mode: str | None = None, render_seat: int | None = None, **options: Any
    ) -> None:
        super().__init__()
        self._options = parse_options(options)
        self.rules = self._options.rules
        self.encoder = self._options.encoder
        self.render_mode = checked_choice("render_mode", render_mode, (None, *RENDER_MODES))
        last_seat = self.rules.num_players - 1
        self.render_seat = (
            None if render_seat is None else checked_integer("render_seat", render_seat, 0, last_seat)
        )
        self.possible_agents = [f"player_{seat}" for seat in range(self.rules.num_players)]
        self.agents: list[str] = []
        self.observation_spaces = {agent: self._options.observation_space() for agent in self.possible_agents}
        self.action_spaces: dict[Any, spaces.Space[Any]] = {
            agent: spaces.Discrete(NUM_ACTIONS) for agent in self.possible_agents
        }
        self.state_space = STATE_LAYOUT.space()
        self._encoded = np.empty((1, self.encoder.layout.size), self.encoder.batch_dtype)
        self._game: Game | None = None
        self._has_warned = False

    @property
    def game(self) -> Game:
        """The match in progress, hidden cards and all. Move it only through `step`."""
        if self._game is None:
            raise BlukeError("call reset() before using the environment")
        return self._game

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start a match. Without a seed, it follows from the last one's. `options` scripts the deal."""
        if seed is None and self._game is not None:
            seed = int(next_match_seed(np.uint64(self._game.seed)))
        self._game = Game(self.rules, seed=seed, **_script(options))
        self.agents = self.possible_agents.copy()
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self._illegal_actions = dict.fromkeys(self.agents, 0)
        self.infos = {agent: self._info(agent) for agent in self.agents}
        self._skip_agent_selection = None
        self._select_agent(self._game)

    def observe(self, agent: str) -> Observation:
        tables, canonical = tables_of(self.game), self._options.canonical_suits
        observation, mask = np.empty(self.encoder.layout.shape, _FLOAT32), np.empty(NUM_ACTIONS, _INT8)
        self.encoder._observe(tables, self._seat(agent), canonical, self._encoded, observation, mask)
        return {"observation": observation, "action_mask": mask}

    def last(self, observe: bool = True) -> tuple[Observation | None, float, bool, bool, dict[str, Any]]:
        if not self.agents:
            raise BlukeError(NO_MATCH)
        agent = self.agent_selection
        observation = self.observe(agent) if observe else None
        return (
            observation,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            {**self.infos[agent]},
        )

    def view(self, agent: str) -> PlayerView:
        """All that the agent's seat may know, in plain ids."""
        return self.game.view(self._seat(agent))

    def state(self) -> Array:
        state = np.empty((1, STATE_LAYOUT.size), np.int8)
        fill_states(tables_of(self.game), self._options.canonical_suits, state)
        return state[0].astype(np.float32)

    def step(self, action: Any) -> None:
        if not self.agents:
            raise BlukeError(NO_MATCH)
        agent, game = self.agent_selection, self.game
        if self.terminations[agent] or self.truncations[agent]:
            self._retire(agent, action)
            return
        if self._options.canonical_suits or self._options.substitutes_illegal:
            action = self._plain_legal_action(agent, action)
        hand_ended = make_move(game, action)
        self._cumulative_rewards[agent] = 0.0
        if hand_ended:
            self._pay_hand()
        elif any(self.rewards.values()):
            self.rewards = dict.fromkeys(self.agents, 0.0)
        self._select_agent(game)

    def render(self) -> Any:
        return render_game(self.game, self.render_mode, self.render_seat)

    def close(self) -> None:
        """There is nothing to release."""

    def _select_agent(self, game: Game) -> None:
        self.agent_selection = self.possible_agents[game.to_act or 0]
        if self.render_mode == "human":
            self.render()

    def _pay_hand(self) -> None:
        rewards = np.zeros((1, self.rules.num_players))
        pay_hand(finished_hand_of(self.game), 0, REWARDS.index(self._options.reward), rewards)
        self.rewards = dict(zip(self.agents, rewards[0].tolist(), strict=True))
        self._accumulate_rewards()
        if self.game.is_over:
            self.terminations = dict.fromkeys(self.agents, True)

    def _retire(self, agent: str, action: Any) -> None:
        if action is not None:
            raise IllegalActionError(f"the match is over, so {agent} must step with None, not {action!r}")
        # A wrapper may end the match for one seat, and the others cannot go on without it.
        self.truncations = {
            each: self.truncations[each] or not self.terminations[each] for each in self.agents
        }
        self._was_dead_step(None)

    def _plain_legal_action(self, agent: str, action: Any) -> int:
        trump = int(tables_of(self.game)["trump"][0])
        first = trump if self._options.canonical_suits and trump != NO_SUIT else 0
        number, legal = as_integer(action), self.game.legal_actions
        if number is not None and 0 <= number < NUM_ACTIONS:
            if (plain := plain_action(number, first)) in legal:
                return plain
            if self._options.substitutes_illegal:
                self._count_substitution(agent)
                return legal[0]
        raise illegal_action(self.game.to_act, action, sorted(relabel_action(each, first) for each in legal))

    def _count_substitution(self, agent: str) -> None:
        if not self._has_warned:
            warn_of_substitution()
            self._has_warned = True
        self._illegal_actions[agent] += 1
        self.infos = {**self.infos, agent: self.infos[agent] | self._info(agent)}

    def _info(self, agent: str) -> dict[str, Any]:
        return {"illegal_actions": self._illegal_actions[agent]} if self._options.substitutes_illegal else {}

    def _seat(self, agent: str) -> int:
        try:
            return self.possible_agents.index(agent)
        except ValueError:
            raise BlukeError(
                f"agent must be one of {', '.join(self.possible_agents)}, not {agent!r}"
            ) from None


def _script(options: Any) -> dict[str, Any]:
    """The reset options that script a deal. PettingZoo passes others, so only misspellings are refused."""
    if not isinstance(options, Mapping | None):
        raise BlukeError(f"reset options must be a dict with 'dealer' or 'decks', not {options!r}")
    for name in options or ():
        if name not in _RESET_OPTIONS and (hint := suggestion(name, _RESET_OPTIONS)):
            raise BlukeError(f"unknown reset option {name!r}{hint}")
    return {name: options[name] for name in _RESET_OPTIONS if options and name in options}
