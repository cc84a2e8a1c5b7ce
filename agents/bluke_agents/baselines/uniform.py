"""The `random` agent."""

import numpy as np

from bluke_agents.agent import BatchAgent
from bluke_env import PlayerView
from bluke_env.kernel import NUM_ACTIONS, Array, TableArray, fill_random_actions


class RandomAgent(BatchAgent):
    """Takes every legal action equally often."""

    def probabilities(self, view: PlayerView) -> Array:
        """The chance of each of the 69 actions."""
        return np.bincount(view.legal_actions, minlength=NUM_ACTIONS) / len(view.legal_actions)

    def _choose(self, views: TableArray) -> Array:
        actions = np.empty(len(views), np.int64)
        fill_random_actions(views, actions)
        return actions
