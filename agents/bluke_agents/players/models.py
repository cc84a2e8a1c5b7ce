"""Agents from models that were trained elsewhere."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bluke_agents.networks.tensors import as_array, call_model
from bluke_agents.players.base import (
    AgentError,
    KnownPolicy,
    ModelAgent,
    blaming,
    certainties,
    illegal_choice,
    masks_of,
    position_at,
)
from bluke_env import BlukeError
from bluke_env.encoders import SLOT_ENCODERS, make_encoder
from bluke_env.encoders.base import observations_at
from bluke_env.encoders.slot_order import fill_action_slots
from bluke_env.encoders.suits import fill_plain_actions
from bluke_env.engine.actions import NUM_ACTIONS
from bluke_env.engine.jit import compiled
from bluke_env.engine.rng import random_fraction
from bluke_env.engine.state import ONLY_ROW, Array, TableArray
from bluke_env.errors import as_integer, checked_flag


class _ObservingAgent(ModelAgent):
    """Shows a policy the observations and action ids that it was trained on."""

    def __init__(self, policy: Callable[..., Any], encoder: Any, canonical_suits: bool) -> None:
        super().__init__()
        if not callable(policy):
            raise BlukeError(f"policy must be a function or a torch module, not {type(policy).__name__}")
        self._policy = policy
        self._encoder = make_encoder(encoder)
        self._canonical = checked_flag("canonical_suits", canonical_suits)

    def _observations(self, views: TableArray, rows: Array) -> Array:
        return observations_at(self._encoder, views, rows, self._canonical).astype(np.float32, copy=False)

    def _masks(self, views: TableArray) -> Array:
        return masks_of(views, self._canonical)

    def _plain(self, views: TableArray, rows: Array, actions: Array) -> Array:
        plain = actions.astype(np.int64)
        if self._canonical:
            fill_plain_actions(views, rows, plain, plain)
        return plain


class FunctionAgent(_ObservingAgent):
    """An agent from `policy(observation, mask) -> action`. Give the options that it was trained with.

    With `batched=True` it is `policy(observations[B, ...], masks[B, 69]) -> actions[B]`.
    """

    def __init__(
        self,
        policy: Callable[[Array, Array], Any],
        encoder: Any = "compact",
        canonical_suits: bool = False,
        batched: bool = False,
    ) -> None:
        super().__init__(policy, encoder, canonical_suits)
        self.batched = checked_flag("batched", batched)

    def _act_alone(self, views: TableArray) -> int:
        """An unbatched policy's choice is passed on, legal or not, for the environment to judge."""
        if self.batched:
            return super()._act_alone(views)
        choice = self._policy(self._observations(views, ONLY_ROW)[0], self._masks(views)[0])
        action = as_integer(choice)
        is_action = action is not None and 0 <= action < NUM_ACTIONS
        return int(self._plain(views, ONLY_ROW, np.array([action]))[0]) if is_action else choice

    def choose(self, views: TableArray, name: str) -> Array:
        rows, masks = np.arange(len(views)), self._masks(views)
        with blaming(name, views):
            observations = self._observations(views, rows)
        ask = self._ask_at_once if self.batched else self._ask_in_turn
        choices = ask(views, observations, masks.copy(), name)
        actions = self._plain(views, rows, choices)
        legal = (choices >= 0) & (choices < NUM_ACTIONS) & (masks[rows, choices % NUM_ACTIONS] > 0)
        if not legal.all():
            row = legal.argmin()
            raise illegal_choice(name, actions[row], position_at(views[row:]))
        return actions

    def _ask_in_turn(self, views: TableArray, observations: Array, masks: Array, name: str) -> Array:
        choices = np.empty(len(views), np.int64)
        for row in range(len(views)):
            with blaming(name, views[row:]):
                choice = self._policy(observations[row], masks[row])
            action = as_integer(choice)
            if action is None or not 0 <= action < NUM_ACTIONS:
                raise illegal_choice(name, choice, position_at(views[row:]))
            choices[row] = action
        return choices

    def _ask_at_once(self, views: TableArray, observations: Array, masks: Array, name: str) -> Array:
        with blaming(name, views):
            answer = self._policy(observations, masks)
        choices = _checked_answer(answer, "actions", (len(views),), name)
        if choices.dtype.kind not in "iu":
            shown = np.array2string(choices, threshold=8)
            raise AgentError(f"agent {name!r} must return integer actions, not {choices.dtype}: {shown}")
        return choices.astype(np.int64)


class PolicyAgent(_ObservingAgent, KnownPolicy):
    """An agent from `policy(observations[B, ...]) -> logits[B, 69]`, which it masks.

    It plays the likeliest legal action or, above `temperature` 0, samples. A `torch.nn.Module` is given
    tensors, and anything else NumPy arrays. With `by_slot`, a card's logit is the one at its place in
    the `slots` encoder.
    """

    def __init__(
        self,
        policy: Callable[[Any], Any],
        encoder: Any = "compact",
        canonical_suits: bool = False,
        temperature: float = 0,
        *,
        by_slot: bool = False,
    ) -> None:
        super().__init__(policy, encoder, canonical_suits)
        if not isinstance(temperature, int | float | np.floating) or not 0 <= temperature < math.inf:
            raise BlukeError(f"temperature must be a number from 0 up, not {temperature!r}")
        self.temperature = float(temperature)
        self._by_slot = checked_flag("by_slot", by_slot)
        if by_slot and self._encoder.name not in SLOT_ENCODERS:
            raise BlukeError(f"by_slot needs encoder='slots', not {self._encoder.name!r}")

    def batch_probabilities(self, views: TableArray) -> Array:
        masks = self._masks(views)
        weights, chances = masks.astype(np.float64), np.zeros(masks.shape)
        if len(rows := np.flatnonzero(masks.sum(1, np.int8) > 1)):
            logits = self._masked_logits(views, rows, masks[rows], type(self).__name__)
            weights[rows] = self._weights(logits) if self.temperature else certainties(logits.argmax(1))
        rows, legal = map(np.ascontiguousarray, np.nonzero(masks))
        chances[rows, self._plain(views, rows, legal)] = weights[rows, legal] / weights.sum(1)[rows]
        return chances

    def choose(self, views: TableArray, name: str) -> Array:
        masks = self._masks(views)
        choices = masks.argmax(1)
        if len(rows := np.flatnonzero(masks.sum(1, np.int8) > 1)):
            logits = self._masked_logits(views, rows, masks[rows], name)
            choices[rows] = self._sample(views, rows, logits) if self.temperature else logits.argmax(1)
        return self._plain(views, np.arange(len(views)), choices)

    def _masked_logits(self, views: TableArray, rows: Array, masks: Array, name: str) -> Array:
        with blaming(name, views[rows[0] :]):
            answer = call_model(self._policy, self._observations(views, rows))
        logits = _checked_answer(answer, "logits", masks.shape, name)
        has_nan = np.isnan(logits.max(1))
        if self._by_slot:
            slots = np.tile(np.arange(NUM_ACTIONS), (len(views), 1))
            fill_action_slots(views, self._canonical, slots)
            logits = np.take_along_axis(logits, slots[rows], 1)
        logits = np.where(masks, logits, -np.inf)
        if (faulty := has_nan | ~np.isfinite(logits.max(1))).any():
            index = faulty.argmax()
            fault = (
                "NaN among its logits" if has_nan[index] else "an infinite logit for its best legal action"
            )
            raise AgentError(f"agent {name!r} returned {fault} ({position_at(views[rows[index] :])})")
        return logits

    def _weights(self, logits: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp((logits.astype(np.float64) - logits.max(1, keepdims=True)) / self.temperature)

    def _sample(self, views: TableArray, rows: Array, logits: Array) -> Array:
        totals, draws = self._weights(logits).cumsum(1), np.empty(len(rows))
        _fill_draws(views, rows, draws)
        return (totals > draws[:, None] * totals[:, -1:]).argmax(1)


def _checked_answer(answer: Any, what: str, shape: tuple[int, ...], name: str) -> Array:
    array = as_array(answer)
    if array is None or array.shape != shape:
        found = f"a {type(answer).__name__}" if array is None else f"shape {array.shape}"
        raise AgentError(
            f"agent {name!r} must return {what} of shape {shape} for a batch of {shape[0]}, not {found}"
        )
    return array


@compiled
def _fill_draws(views: TableArray, rows: Array, draws: Array) -> None:
    for index in range(len(rows)):
        draws[index] = random_fraction(views[rows[index]])
