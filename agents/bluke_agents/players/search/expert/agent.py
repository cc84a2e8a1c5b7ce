"""The `expert` agent: the network's move, unless playing out sampled deals shows a better one."""

from typing import ClassVar

import numpy as np
import torch

from bluke_agents.networks.choices import NO_ACTION
from bluke_agents.networks.compiled.policy import can_compile, weights_of
from bluke_agents.networks.decisions import Decisions, split_forced
from bluke_agents.networks.network import Network
from bluke_agents.players.base import Player
from bluke_agents.players.network_agent import Advice, NetworkAgent
from bluke_agents.players.search.expert.evidence import Outlook
from bluke_agents.players.search.expert.inference import Adviser, new_adviser
from bluke_agents.players.search.expert.likely_worlds import Chain, draw_worlds, start_chain
from bluke_agents.players.search.expert.lookahead import outcomes_of
from bluke_agents.players.search.playout import distinct_cards
from bluke_env import BlukeError, PlayerView
from bluke_env.engine.jit import compiled
from bluke_env.engine.state import BIDDING, ONLY_ROW, PLAYING, Array, TableArray
from bluke_env.errors import checked_integer

MAX_WORLDS = 20_000

_CANDIDATES = 4
_LEAST_PROBABILITY = 1e-4  # of a move worth trying
_WORLDS_IN_ROUND = 32
_USUAL_WORLDS = {2: 224, 3: 160, 4: 128}  # by players: these take about equally long


class ExpertAgent(Player):
    """Tries the network's likeliest moves on up to `worlds` deals that fit the play so far."""

    is_slow = True
    _outlook = Outlook(temperature=1.0, least_fit=0.2, trust_in_belief=0.5)
    # The standard errors by which a move must beat the network's own. Bids are not searched: their worth
    # rests on how the others play the whole hand.
    _bars: ClassVar[dict[int, float]] = {PLAYING: 0.7}

    def __init__(
        self, seed: int = 0, worlds: int | None = None, weights: str | Network = "ppo", goal: str = "win"
    ) -> None:
        super().__init__(seed)
        self.worlds = None if worlds is None else checked_integer("worlds", worlds, 2, MAX_WORLDS)
        self._policy = NetworkAgent(weights=weights, goal=goal)
        if not can_compile(self._policy.network):
            raise BlukeError("expert searches only with the built-in network on the slots encoder")
        self._weights = weights_of(self._policy.network)
        self.weights_file = self._policy.weights_file

    def advise(self, view: PlayerView) -> Advice:
        """The network's opinion, before any search."""
        return self._policy.advise(view)

    @torch.no_grad()
    def _choose(self, views: TableArray) -> Array:
        self._policy.note_rules(views)
        actions, rows = split_forced(views, np.arange(len(views)))
        for row in rows.tolist():
            actions[row] = self._search(views[row : row + 1])
        return actions

    def _search(self, views: TableArray) -> int:
        network, plays_to_win = self._policy.network, self._policy.sees_scores
        decisions = Decisions.at(views, ONLY_ROW, network.encoder, plays_to_win)
        outputs = network(decisions)
        candidates = _candidates(views, decisions.actions[0].numpy(), outputs.log_policy[0].exp().numpy())
        bar = self._bars.get(int(views["phase"][0]))
        if len(candidates) == 1 or bar is None:
            return candidates[0]
        adviser = new_adviser(self._weights, plays_to_win)
        belief = network.belief(outputs.features)[0].sigmoid().numpy()
        chain = start_chain(views, belief, adviser, self._outlook)
        most_worlds = self.worlds or _USUAL_WORLDS[int(views["players"][0])]
        return _race(np.array(candidates), chain, adviser, bar, most_worlds)


class FirstExpertAgent(ExpertAgent):
    """`expert-v0`."""

    _outlook = Outlook(temperature=1.0, least_fit=0.06, trust_in_belief=0.5)
    _bars: ClassVar[dict[int, float]] = {PLAYING: 1.5, BIDDING: 4.0}

    def __init__(
        self, seed: int = 0, worlds: int = 128, weights: str | Network = "ppo-v0", goal: str = "win"
    ) -> None:
        super().__init__(seed, worlds, weights, goal)


def _race(candidates: Array, chain: Chain, adviser: Adviser, bar: float, most_worlds: int) -> int:
    """Try the candidates on the same worlds, in rounds, and drop any that is unlikely to reach `bar`."""
    gains = np.empty((len(candidates), 0))
    while len(candidates) > 1 and (worlds_left := most_worlds - gains.shape[1]):
        worlds = draw_worlds(chain, adviser, min(worlds_left, _WORLDS_IN_ROUND))
        outcomes = outcomes_of(candidates, worlds, adviser)
        gains = np.hstack([gains, outcomes - outcomes[0]])
        spreads = gains.std(1, ddof=1)
        surplus = gains.mean(1) - bar * spreads / np.sqrt(most_worlds)
        stays = surplus + spreads / np.sqrt(gains.shape[1]) > 0
        stays[0] = True
        candidates, gains, surplus = candidates[stays], gains[stays], surplus[stays]
    return int(candidates[surplus.argmax()])


def _candidates(views: TableArray, actions: Array, policy: Array) -> list[int]:
    """The network's choice, then its next best. Cards that play alike count as one."""
    actions, policy = actions[actions != NO_ACTION].astype(np.int64), policy[actions != NO_ACTION]
    starts_group = np.ones(len(actions), np.int64)
    if views["phase"][0] == PLAYING:
        starts_group = _distinct_cards(views) >> actions & 1
    groups = starts_group.cumsum() - 1
    totals, favourite = np.bincount(groups, policy), policy.argmax()
    others = [group for group in np.argsort(-totals) if group != groups[favourite]][: _CANDIDATES - 1]
    worth_trying = [actions[groups == group][0] for group in others if totals[group] >= _LEAST_PROBABILITY]
    return [int(action) for action in (actions[favourite], *worth_trying)]


@compiled
def _distinct_cards(views: TableArray) -> int:
    return distinct_cards(views[0])
