"""The `expert` agent: the network's move, unless playing out sampled deals shows a better one."""

import numpy as np
import torch

from bluke_agents.agent import BatchAgent
from bluke_agents.learning.choices import NO_ACTION
from bluke_agents.learning.decisions import Decisions, split_forced
from bluke_agents.learning.network import Network, Outputs
from bluke_agents.learning.policy import Advice, NetworkAgent
from bluke_agents.search.expert.inference import new_policy, weights_of
from bluke_agents.search.expert.likely_worlds import draw_worlds, start_chain
from bluke_agents.search.expert.lookahead import outcomes_of
from bluke_agents.search.expert.outlook import LIKE_THE_NETWORK, STRANGERS
from bluke_agents.search.expert.races import Trial, race_by_belief, race_to_bar
from bluke_agents.search.playout import distinct_cards
from bluke_env import PlayerView
from bluke_env.errors import checked_integer
from bluke_env.kernel import ONLY_ROW, PLAYING, Array, TableArray, compiled

MAX_WORLDS = 20_000

_CANDIDATES = 4
_LEAST_PROBABILITY = 1e-4  # of a move worth trying


class ExpertAgent(BatchAgent):
    """Tries the network's likeliest moves on up to `worlds` deals that fit the play so far."""

    thinks_long = True
    _outlook = STRANGERS

    def __init__(
        self, seed: int = 0, worlds: int = 128, weights: str | Network = "ppo", goal: str = "win"
    ) -> None:
        super().__init__(seed)
        self.worlds = checked_integer("worlds", worlds, 2, MAX_WORLDS)
        self._policy = NetworkAgent(weights=weights, goal=goal)
        self._weights = weights_of(self._policy.network)
        self.weights_file = self._policy.weights_file

    def advise(self, view: PlayerView) -> Advice:
        """The network's opinion, before any search."""
        return self._policy.advise(view)

    @torch.no_grad()
    def _choose(self, views: TableArray) -> Array:
        actions, rows = split_forced(views, np.arange(len(views)))
        for row in rows.tolist():
            actions[row] = self._search(views[row : row + 1])
        return actions

    def _search(self, views: TableArray) -> int:
        decisions = Decisions.at(views, ONLY_ROW, self._policy.network.encoder, self._policy.sees_scores)
        outputs = self._policy.network(decisions)
        moves, shortfalls = _candidates(
            views, decisions.actions[0].numpy(), outputs.log_policy[0].exp().numpy()
        )
        return self._race(views, outputs, moves, shortfalls) if len(moves) > 1 else int(moves[0])

    def _race(self, views: TableArray, outputs: Outputs, moves: Array, shortfalls: Array) -> int:
        # A bid's worth rests on how the others play the whole hand, which the forecast knows better.
        if views["phase"][0] != PLAYING:
            return int(moves[0])
        return race_by_belief(moves, shortfalls, self._trial(views, outputs), self.worlds)

    def _trial(self, views: TableArray, outputs: Outputs) -> Trial:
        policy, outlook = new_policy(self._weights, self._policy.sees_scores), self._outlook
        belief = self._policy.network.belief(outputs.features)[0].sigmoid().numpy()
        chain = start_chain(views, belief, policy, outlook)
        return lambda moves, count: outcomes_of(
            moves, draw_worlds(chain, policy, count), policy, outlook.looseness
        )


class FirstExpertAgent(ExpertAgent):
    """`expert-v0`, which expects the others to play just as its network does."""

    _outlook = LIKE_THE_NETWORK
    _BAR_FOR_CARD, _BAR_FOR_BID = 1.5, 4.0

    def __init__(
        self, seed: int = 0, worlds: int = 128, weights: str | Network = "ppo-v0", goal: str = "win"
    ) -> None:
        super().__init__(seed, worlds, weights, goal)

    def _race(self, views: TableArray, outputs: Outputs, moves: Array, shortfalls: Array) -> int:
        bar = self._BAR_FOR_CARD if views["phase"][0] == PLAYING else self._BAR_FOR_BID
        return race_to_bar(moves, bar, self._trial(views, outputs), self.worlds)


def _candidates(views: TableArray, actions: Array, policy: Array) -> tuple[Array, Array]:
    """The network's choice and its next best, with their logits' shortfalls. Equal cards count as one."""
    actions, policy = actions[actions != NO_ACTION].astype(np.int64), policy[actions != NO_ACTION]
    starts_group = np.ones(len(actions), np.int64)
    if views["phase"][0] == PLAYING:
        starts_group = _distinct_cards(views) >> actions & 1
    groups = starts_group.cumsum() - 1
    totals, favourite = np.bincount(groups, policy), policy.argmax()
    others = [group for group in np.argsort(-totals) if group != groups[favourite]][: _CANDIDATES - 1]
    tried = [groups[favourite], *(group for group in others if totals[group] >= _LEAST_PROBABILITY)]
    moves = [actions[favourite], *(actions[groups == group][0] for group in tried[1:])]
    return np.array(moves), np.log(totals[tried[0]] / totals[tried])


@compiled
def _distinct_cards(views: TableArray) -> int:
    return distinct_cards(views[0])
