"""Agents from models that were trained elsewhere."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from bluke_agents.networks.tensors import as_array, call_model
from bluke_agents.players.base import MAY_SAMPLE, SAMPLES_MOVES, Player, PolicyPlayer, certainties, masks_of
from bluke_agents.players.faults import AgentError, blaming, fault, illegal_choice
from bluke_env import BlukeError
from bluke_env.encoders import SLOT_ENCODERS, make_encoder
from bluke_env.encoders.base import observations_at
from bluke_env.encoders.slot_order import fill_action_slots
from bluke_env.encoders.suits import fill_plain_actions
from bluke_env.engine.actions import NUM_ACTIONS
from bluke_env.engine.jit import compiled
from bluke_env.engine.rng import AGENTS_STREAM, Seed, random_fraction, substream
from bluke_env.engine.state import Array, TableArray
from bluke_env.errors import as_integer, checked_flag


class _ObservingAgent(Player):
    """Shows a policy the observations and action ids that it was trained on."""

    runs_python = True

    def __init__(self, policy: Callable[..., Any], encoder: Any, canonical_suits: bool) -> None:
        super().__init__()
        if not callable(policy):
            raise BlukeError(f"policy must be a function or a torch module, not {type(policy).__name__}")
        self._policy = policy
        self._encoder = make_encoder(encoder)
        self._canonical = checked_flag("canonical_suits", canonical_suits)

    def _choose(self, positions: TableArray) -> Array:
        with blaming(type(self).__name__, positions):
            return self._actions(positions, self._masks(positions))

    @abstractmethod
    def _actions(self, positions: TableArray, masks: Array) -> Array:
        """A legal action for each position, in plain ids."""

    def _stream_of(self, move: int) -> Seed:
        return substream(np.uint64(move), AGENTS_STREAM)

    def _observations(self, positions: TableArray, rows: Array) -> Array:
        return observations_at(self._encoder, positions, rows, self._canonical).astype(np.float32, copy=False)

    def _masks(self, positions: TableArray) -> Array:
        return masks_of(positions, self._canonical)

    def _plain(self, positions: TableArray, rows: Array, actions: Array) -> Array:
        plain = actions.astype(np.int64)
        if self._canonical:
            fill_plain_actions(positions, rows, plain, plain)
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
        self.is_slow = not batched

    @property
    def caveat(self) -> str:
        return MAY_SAMPLE

    def _actions(self, positions: TableArray, masks: Array) -> Array:
        rows, ask = np.arange(len(positions)), self._ask_at_once if self.batched else self._ask_in_turn
        choices = ask(positions, self._observations(positions, rows), masks.copy())
        actions = self._plain(positions, rows, choices)
        legal = (choices >= 0) & (choices < NUM_ACTIONS) & (masks[rows, choices % NUM_ACTIONS] > 0)
        if not legal.all():
            raise illegal_choice(actions[legal.argmin()], positions, int(legal.argmin()))
        return actions

    def _ask_in_turn(self, positions: TableArray, observations: Array, masks: Array) -> Array:
        choices = np.empty(len(positions), np.int64)
        for row in range(len(positions)):
            with blaming(type(self).__name__, positions, row):
                choice = self._policy(observations[row], masks[row])
            action = as_integer(choice)
            if action is None or not 0 <= action < NUM_ACTIONS:
                raise illegal_choice(choice, positions, row)
            choices[row] = action
        return choices

    def _ask_at_once(self, positions: TableArray, observations: Array, masks: Array) -> Array:
        choices = _checked_answer(self._policy(observations, masks), "actions", (len(positions),))
        if choices.dtype.kind not in "iu":
            shown = np.array2string(choices, threshold=8)
            raise AgentError(f"must return integer actions, not {choices.dtype}: {shown}")
        return choices.astype(np.int64)


class PolicyAgent(_ObservingAgent, PolicyPlayer):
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

    @property
    def caveat(self) -> str:
        return SAMPLES_MOVES if self.temperature else ""

    def policy(self, positions: TableArray) -> Array:
        masks = self._masks(positions)
        weights, chances = masks.astype(np.float64), np.zeros(masks.shape)
        if len(rows := np.flatnonzero(masks.sum(1, np.int8) > 1)):
            logits = self._masked_logits(positions, rows, masks[rows])
            weights[rows] = self._weights(logits) if self.temperature else certainties(logits.argmax(1))
        rows, legal = map(np.ascontiguousarray, np.nonzero(masks))
        chances[rows, self._plain(positions, rows, legal)] = weights[rows, legal] / weights.sum(1)[rows]
        return chances

    def _actions(self, positions: TableArray, masks: Array) -> Array:
        choices = masks.argmax(1)
        if len(rows := np.flatnonzero(masks.sum(1, np.int8) > 1)):
            logits = self._masked_logits(positions, rows, masks[rows])
            choices[rows] = self._sample(positions, rows, logits) if self.temperature else logits.argmax(1)
        return self._plain(positions, np.arange(len(positions)), choices)

    def _masked_logits(self, positions: TableArray, rows: Array, masks: Array) -> Array:
        with blaming(type(self).__name__, positions, rows[0]):
            answer = call_model(self._policy, self._observations(positions, rows))
            logits = _checked_answer(answer, "logits", masks.shape)
        has_nan = np.isnan(logits.max(1))
        if self._by_slot:
            slots = np.tile(np.arange(NUM_ACTIONS), (len(positions), 1))
            fill_action_slots(positions, self._canonical, slots)
            logits = np.take_along_axis(logits, slots[rows], 1)
        logits = np.where(masks, logits, -np.inf)
        if (faulty := has_nan | ~np.isfinite(logits.max(1))).any():
            index = faulty.argmax()
            what = "NaN among its logits" if has_nan[index] else "an infinite logit for its best legal action"
            raise fault(f"returned {what}", positions, rows[index])
        return logits

    def _weights(self, logits: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp((logits.astype(np.float64) - logits.max(1, keepdims=True)) / self.temperature)

    def _sample(self, positions: TableArray, rows: Array, logits: Array) -> Array:
        totals, draws = self._weights(logits).cumsum(1), np.empty(len(rows))
        _fill_draws(positions, rows, draws)
        return (totals > draws[:, None] * totals[:, -1:]).argmax(1)


def _checked_answer(answer: Any, what: str, shape: tuple[int, ...]) -> Array:
    array = as_array(answer)
    if array is None or array.shape != shape:
        found = f"a {type(answer).__name__}" if array is None else f"shape {array.shape}"
        raise AgentError(f"must return {what} of shape {shape} for a batch of {shape[0]}, not {found}")
    return array


@compiled
def _fill_draws(positions: TableArray, rows: Array, draws: Array) -> None:
    for index in range(len(rows)):
        draws[index] = random_fraction(positions[rows[index]])
