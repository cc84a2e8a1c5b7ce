"""The `expert` agent: the network's move, unless playing out sampled deals shows a better one."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch

from bluke_agents.networks.choices import NO_ACTION
from bluke_agents.networks.compiled.adviser import CompiledNetwork
from bluke_agents.networks.decisions import Decisions, split_forced
from bluke_agents.networks.network import Network
from bluke_agents.players.base import Hint, Player
from bluke_agents.players.network_agent import NetworkAgent
from bluke_agents.players.search.base import SAMPLES_DEALS
from bluke_agents.players.search.lookahead.chain import start_chain
from bluke_agents.players.search.lookahead.evidence import Outlook
from bluke_agents.players.search.lookahead.network_simulator import NetworkSimulator
from bluke_agents.players.search.lookahead.race import Race, cards_worth_trying, run_races
from bluke_env import BlukeError
from bluke_env.engine.state import BIDDING, ONLY_ROW, PLAYING, Array, TableArray
from bluke_env.errors import checked_integer

MAX_WORLDS = 20_000

_CANDIDATES = 4
_LEAST_PROBABILITY = 1e-4  # of a move worth trying


class ExpertAgent(Player):
    """Tries the network's likeliest moves on up to `worlds` deals that fit the play so far."""

    is_slow = is_costly = True
    _outlook = Outlook(temperature=1.0, least_fit=0.2, trust_in_belief=0.5)
    # The standard errors by which a move must beat the network's own, in each phase that is searched.
    # A bid's bar is higher, since its worth rests on how the others play the whole hand.
    _bars: ClassVar[dict[int, float]] = {PLAYING: 0.7, BIDDING: 1.5}
    _confirms_bids = True  # on new worlds, since the best of several near equals is often just the luckiest
    _usual_worlds: ClassVar[dict[int, int]] = {2: 112, 3: 80, 4: 64}  # by players: these take equally long

    def __init__(
        self, seed: int = 0, worlds: int | None = None, weights: str | Network = "ppo", goal: str = "win"
    ) -> None:
        super().__init__(seed)
        self.worlds = None if worlds is None else checked_integer("worlds", worlds, 2, MAX_WORLDS)
        self._policy = NetworkAgent(weights=weights, temperature=0, goal=goal)
        if (compiled := self._policy.compiled_network()) is None:
            raise BlukeError("expert searches only with the built-in network on the slots encoder")
        self._compiled, self.weights_file = compiled, self._policy.weights_file
        self.network, self.scores_from = self._policy.network, self._policy.scores_from

    def compiled_network(self) -> CompiledNetwork:
        return self._compiled

    @property
    def caveat(self) -> str:
        return f"{SAMPLES_DEALS} Its percentages are its network's, before the search."

    def hint(self, position: TableArray) -> Hint:
        return replace(self._policy.hint(position), action=int(self.act_batch(position)[0]))

    @torch.no_grad()
    def _choose(self, positions: TableArray) -> Array:
        self._policy.note_rules(positions)
        actions, rows = split_forced(positions, np.arange(len(positions)))
        for row in rows.tolist():
            actions[row] = self._search(positions[row : row + 1])
        return actions

    def _search(self, positions: TableArray) -> int:
        network, plays_to_win = self.network, bool(positions["num_hands"][0] >= self.scores_from)
        decisions = Decisions.at(positions, ONLY_ROW, network.encoder, self.scores_from)
        outputs = network(decisions)
        candidates = _candidates(positions, decisions.actions[0].numpy(), outputs.log_policy[0].exp().numpy())
        bar = self._bars.get(int(positions["phase"][0]))
        if len(candidates) == 1 or bar is None:
            return candidates[0]
        adviser, belief = self._compiled.adviser(), network.belief(outputs.features)[0].sigmoid().numpy()
        worlds = self.worlds or self._usual_worlds[int(positions["players"][0])]
        chain = start_chain(positions, belief, adviser, self._outlook)
        simulator = NetworkSimulator(chain, adviser, adviser, plays_to_win)
        run_races([race := Race(candidates, bar, worlds)], simulator)
        if self._confirms_bids and positions["phase"][0] == BIDDING and race.action != candidates[0]:
            run_races([race := Race([candidates[0], race.action], bar, worlds)], simulator)
        return race.action


class SecondExpertAgent(ExpertAgent):
    """`expert-v1`."""

    _bars: ClassVar[dict[int, float]] = {PLAYING: 0.7}
    _usual_worlds: ClassVar[dict[int, int]] = {2: 224, 3: 160, 4: 128}

    def __init__(
        self, seed: int = 0, worlds: int | None = None, weights: str | Network = "ppo-v1", goal: str = "win"
    ) -> None:
        super().__init__(seed, worlds, weights, goal)


class FirstExpertAgent(ExpertAgent):
    """`expert-v0`."""

    _outlook = Outlook(temperature=1.0, least_fit=0.06, trust_in_belief=0.5)
    _bars: ClassVar[dict[int, float]] = {PLAYING: 1.5, BIDDING: 4.0}
    _confirms_bids = False

    def __init__(
        self, seed: int = 0, worlds: int = 128, weights: str | Network = "ppo-v0", goal: str = "win"
    ) -> None:
        super().__init__(seed, worlds, weights, goal)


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
