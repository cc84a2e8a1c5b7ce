"""The `random` agent."""

import numpy as np

from bluke_agents.players.base import KnownPolicy, Player, masks_of
from bluke_env.engine.batch import fill_random_actions
from bluke_env.engine.state import Array, TableArray


class RandomAgent(Player, KnownPolicy):
    """Takes every legal action equally often."""

    def batch_probabilities(self, views: TableArray) -> Array:
        masks = masks_of(views)
        return masks * (1 / masks.sum(1, np.int8, keepdims=True))

    def _choose(self, views: TableArray) -> Array:
        actions = np.empty(len(views), np.int64)
        fill_random_actions(views, actions)
        return actions
