"""The `expert` agent: the network's move, unless playing out sampled deals shows a better one."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch

from bluke_agents.networks.body import BodyMaker
from bluke_agents.networks.choices import NO_ACTION
from bluke_agents.networks.compiled.adviser import CompiledNetwork
from bluke_agents.networks.decisions import split_forced
from bluke_agents.networks.network import Network, Outputs
from bluke_agents.players.base import Hint, Player
from bluke_agents.players.network_agent import NetworkAgent
from bluke_agents.players.search.base import SAMPLES_DEALS
from bluke_agents.players.search.judge import Reviewer
from bluke_agents.players.search.lookahead.chain import STEPS_BETWEEN_WORLDS, start_chain
from bluke_agents.players.search.lookahead.evidence import Outlook
from bluke_agents.players.search.lookahead.network_simulator import NetworkSimulator
from bluke_agents.players.search.lookahead.player_simulator import PlayerSimulator
from bluke_agents.players.search.lookahead.race import (
    Race,
    Simulator,
    cards_worth_trying,
    run_races,
    stand_in,
)
from bluke_env import BlukeError, Encoder
from bluke_env.engine.state import BIDDING, ONLY_ROW, PLAYING, Array, TableArray
from bluke_env.errors import checked_integer

MAX_WORLDS = 20_000

_CANDIDATES = 4
_WORLDS_IN_PYTORCH = 64
_WORLDS_IN_REVIEW = {2: 56, 3: 40, 4: 32}
# Looser beliefs play well, but overstate what a bid loses once another seat has bid.
_OUTLOOK_IN_REVIEW = Outlook(temperature=0.3, least_fit=0.02, trust_in_belief=0.0)
_LEAST_PROBABILITY = 1e-4  # of a move worth trying


class ExpertAgent(Player):
    """Tries the network's likeliest moves on up to `worlds` deals that fit the play so far."""

    is_slow = True
    _outlook = Outlook(temperature=1.0, least_fit=0.2, trust_in_belief=0.5)
    # The standard errors by which a move must beat the network's own, in each phase that is searched.
    # A bid's bar is higher, since its worth rests on how the others play the whole hand.
    _bars: ClassVar[dict[int, float]] = {PLAYING: 0.7, BIDDING: 1.5}
    _confirms_bids = True  # on new worlds, since the best of several near equals is often just the luckiest
    _usual_worlds: Mapping[int, int] = {2: 96, 3: 80, 4: 64}  # by players: these take equally long
    _usual_weights = "ppo"
    _steps = STEPS_BETWEEN_WORLDS

    def __init__(
        self,
        seed: int = 0,
        worlds: int | None = None,
        weights: str | Network | None = None,
        goal: str = "win",
        network: BodyMaker | str | None = None,
        encoder: Encoder | str | None = None,
    ) -> None:
        super().__init__(seed)
        self.worlds = None if worlds is None else checked_integer("worlds", worlds, 2, MAX_WORLDS)
        policy = NetworkAgent(
            0, self._usual_weights if weights is None else weights, 0, goal, network, encoder
        )
        if policy.is_recurrent:
            raise BlukeError("expert cannot search with a network that has memory: play it without expert")
        self._policy, self._compiled, self.network = policy, policy.compiled_network(), policy.network
        self.weights_file, self.trained_on = policy.weights_file, policy.trained_on
        self.scores_from, self.runs_python = policy.scores_from, policy.runs_python
        # Matches of a costly player go a few at a time, but PyTorch needs the positions of many tables.
        self.is_costly, self.is_batched = self._compiled is not None, self._compiled is None

    def compiled_network(self) -> CompiledNetwork | None:
        return self._compiled

    @property
    def caveat(self) -> str:
        return f"{SAMPLES_DEALS} Its percentages are its network's, and its points are its search's."

    def hint(self, position: TableArray) -> Hint:
        hint, position = self._policy.hint(position), position.copy()
        if not len(split_forced(position, ONLY_ROW)[1]):
            return hint
        position["rng"] ^= self._key
        # However sure the network is, its next best move is tried, so that there is a value to show.
        favourite = stand_in(position, hint.action)
        rival = next((move for move in hint.policy if stand_in(position, move) != favourite), hint.action)
        [action], [values] = self._search(position, np.array([rival]))
        by_gain = sorted(values, key=lambda move: -values[move])
        return replace(
            hint, action=int(action), values={move: values[move] - values[action] for move in by_gain}
        )

    def reviewer(self) -> Reviewer:
        """With fewer worlds, closer together: a review adds up many moves, so each may be rough."""
        reviewer = type(self)(worlds=self.worlds, weights=self.network, goal="margin")
        reviewer._usual_worlds, reviewer._steps = _WORLDS_IN_REVIEW, STEPS_BETWEEN_WORLDS // 3
        reviewer._outlook = _OUTLOOK_IN_REVIEW
        return reviewer

    def best_moves(self, positions: TableArray, made: Array) -> Array:
        return self._search(positions, made)[0]

    def simulator(self, positions: TableArray) -> Simulator:
        return self._simulator(positions, self._policy.think(positions, np.arange(len(positions)))[1])

    def _choose(self, positions: TableArray) -> Array:
        actions, rows = split_forced(positions, np.arange(len(positions)))
        for some in [rows] if self.is_batched and len(rows) else rows[:, None]:
            actions[some] = self._search(positions[some])[0]
        return actions

    def _search(
        self, positions: TableArray, also: Array | None = None
    ) -> tuple[Array, list[dict[int, float]]]:
        """The moves, and what each candidate was found to be worth. `also` are further candidates."""
        decisions, outputs = self._policy.think(positions, np.arange(len(positions)))
        choices, policies = decisions.actions.numpy(), outputs.log_policy.exp().numpy(force=True)
        phases, actions, races = positions["phase"].tolist(), np.empty(len(positions), np.int64), {}
        for row, phase in enumerate(phases):
            candidates = _candidates(positions[row:], choices[row], policies[row])
            actions[row] = candidates[0]
            if also is not None:
                *tried, extra = (stand_in(positions[row:], each) for each in (*candidates, int(also[row])))
                candidates += [extra] * (extra not in tried)
            if len(candidates) > 1 and phase in self._bars:
                races[row] = Race(candidates, self._bars[phase], self.worlds_at(positions[row:]))
        values = [races[row].values if row in races else {} for row in range(len(positions))]
        if races:
            simulator = self._simulator(positions[[*races]], outputs)
            run_races([*races.values()], simulator)
            if self._confirms_bids:
                self._confirm(races, [row for row in races if phases[row] == BIDDING], simulator)
            actions[[*races]] = [race.action for race in races.values()]
        return actions, values

    def _confirm(self, races: dict[int, Race], bids: list[int], simulator: Simulator) -> None:
        """A winning bid must beat each likelier one that was in the running, on new worlds."""
        duels = {row: (races[row].action, races[row].rivals) for row in bids}
        for place in range(_CANDIDATES):
            for row, (winner, rivals) in duels.items():
                if place < len(rivals) and races[row].action == winner:
                    races[row] = Race([rivals[place], winner], self._bars[BIDDING], races[row].worlds)
            run_races([*races.values()], simulator)

    def worlds_at(self, position: TableArray) -> int:
        usual = self._usual_worlds[int(position["players"][0])] if self._compiled else _WORLDS_IN_PYTORCH
        return self.worlds or usual

    def _simulator(self, positions: TableArray, outputs: Outputs) -> Simulator:
        if self._compiled is None:
            model = copy.copy(self._policy)
            model.temperature = self._outlook.temperature
            return PlayerSimulator(
                positions,
                self._policy,
                self._policy,
                model=model,
                least_fit=self._outlook.least_fit,
                scores_from=self.scores_from,
            )
        with torch.inference_mode():
            belief = self.network.belief(outputs.features)[0].sigmoid().numpy(force=True)
        adviser, to_win = self._compiled.adviser(), bool(positions["num_hands"][0] >= self.scores_from)
        chain = start_chain(positions, belief, adviser, self._outlook)
        return NetworkSimulator(chain, adviser, adviser, to_win, self._steps)


class SecondExpertAgent(ExpertAgent):
    """`expert-v1`."""

    _bars: ClassVar[dict[int, float]] = {PLAYING: 0.7}
    _usual_worlds: Mapping[int, int] = {2: 224, 3: 160, 4: 128}
    _usual_weights = "ppo-v1"


class FirstExpertAgent(ExpertAgent):
    """`expert-v0`."""

    _outlook = Outlook(temperature=1.0, least_fit=0.06, trust_in_belief=0.5)
    _bars: ClassVar[dict[int, float]] = {PLAYING: 1.5, BIDDING: 4.0}
    _confirms_bids = False
    _usual_worlds: Mapping[int, int] = {2: 128, 3: 128, 4: 128}
    _usual_weights = "ppo-v0"


def _candidates(positions: TableArray, actions: Array, policy: Array) -> list[int]:
    """The network's choice, then its next best. Cards that play alike count as one."""
    actions, policy = actions[actions != NO_ACTION].astype(np.int64), policy[actions != NO_ACTION]
    starts_group = np.ones(len(actions), np.int64)
    if positions["phase"][0] == PLAYING:
        starts_group = cards_worth_trying(positions) >> actions & 1
    groups = starts_group.cumsum() - 1
    totals, favourite = np.bincount(groups, policy), policy.argmax()
    others = [group for group in np.argsort(-totals) if group != groups[favourite]][: _CANDIDATES - 1]
    worth_trying = [actions[groups == group][0] for group in others if totals[group] >= _LEAST_PROBABILITY]
    return [int(action) for action in (actions[favourite], *worth_trying)]
