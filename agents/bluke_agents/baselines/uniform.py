"""The `random` agent."""

import numpy as np

from bluke_agents.agent import BatchAgent, KnownPolicy, masks_of
from bluke_env.kernel import Array, TableArray, fill_random_actions


class RandomAgent(BatchAgent, KnownPolicy):
    """Takes every legal action equally often."""

    def batch_probabilities(self, views: TableArray) -> Array:
        masks = masks_of(views)
        return masks * (1 / masks.sum(1, np.int8, keepdims=True))

    def _choose(self, views: TableArray) -> Array:
        actions = np.empty(len(views), np.int64)
        fill_random_actions(views, actions)
        return actions
