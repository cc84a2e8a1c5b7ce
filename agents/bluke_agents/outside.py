"""Agents from models that were trained elsewhere."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bluke_env import PlayerView
from bluke_env.errors import as_integer, checked_flag
from bluke_env.kernel import NUM_ACTIONS, Array, canonical_view, make_encoder, plain_action


class FunctionAgent:
    """An agent from `policy(observation, mask) -> action`. Give the options that it was trained with."""

    def __init__(
        self, policy: Callable[[Array, Array], Any], encoder: Any = "compact", canonical_suits: bool = False
    ) -> None:
        self._policy = policy
        self._encoder = make_encoder(encoder)
        self._canonical = checked_flag("canonical_suits", canonical_suits)

    def act(self, view: PlayerView) -> int:
        seen = canonical_view(view) if self._canonical else view
        mask = np.zeros(NUM_ACTIONS, np.int8)
        mask[list(seen.legal_actions)] = 1
        choice = self._policy(np.asarray(self._encoder.encode(seen), np.float32), mask)
        action = as_integer(choice)
        if action is None or not 0 <= action < NUM_ACTIONS:
            return choice  # for the caller to refuse in its own words
        return plain_action(action, view.trump or 0) if self._canonical else action
