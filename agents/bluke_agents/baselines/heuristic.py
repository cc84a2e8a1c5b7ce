"""The `heuristic` agent."""

import numpy as np

from bluke_agents.agent import FixedAgent
from bluke_agents.baselines.bidding import sensible_bid
from bluke_agents.baselines.card_play import sensible_card
from bluke_env.engine.cards import FIRST_BID, TAP
from bluke_env.engine.jit import compiled
from bluke_env.engine.state import BIDDING, PLAYING, Array, Table, TableArray


@compiled
def sensible_action(table: Table) -> int:
    if table.phase == PLAYING:
        return sensible_card(table)
    return FIRST_BID + sensible_bid(table) - 1 if table.phase == BIDDING else TAP


@compiled
def _fill_actions(views: TableArray, actions: Array) -> None:
    for row in range(len(views)):
        actions[row] = sensible_action(views[row])


class HeuristicAgent(FixedAgent):
    """Bids a little under its likely winners, then plays to take tricks cheaply."""

    def _choose(self, views: TableArray) -> Array:
        actions = np.empty(len(views), np.int64)
        _fill_actions(views, actions)
        return actions
