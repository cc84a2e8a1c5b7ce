"""The network's policy in compiled code, one position at a time.

A search asks thousands of questions that each depend on the last answer, and a call into PyTorch costs
as much as fifty of these.
"""

import math
from typing import NamedTuple

import numpy as np
from torch import Tensor

from bluke_agents.learning.body import Perceptron
from bluke_agents.learning.choices import MAX_CHOICES, NUM_SCORES, write_choices
from bluke_agents.learning.decisions import reads_slots
from bluke_agents.learning.network import BID_BOUND, LOGITS_PER_POINT, Network, relative_choice
from bluke_env import BlukeError
from bluke_env.kernel import (
    BIDDING,
    MAX_HAND_SIZE,
    SLOTS,
    Array,
    Table,
    below,
    compiled,
    compiled_loosely,
    count,
    legal_choices,
    points,
    write_slots,
)

_CACHE_LINE = 64
_MEMO_BITS = 13
_HASH_FACTOR = 0x2545F4914F6CDD1D
_ZERO = np.float32(0)


class Weights(NamedTuple):
    """Layers are `[input, output]`, with the bias as a last input, so that an input of 0 skips a row."""

    embed: Array  # in 16-bit fixed point, which halves the memory that each position reads
    embed_unit: float
    layers: Array
    head: Array  # [output, input]: only a few outputs are needed
    relative_bids: bool


class Policy(NamedTuple):
    """Weights, and the buffers of one search."""

    weights: Weights
    sees_scores: bool
    features: Array
    feature_words: Array  # the same memory, eight features at a time
    actions: Array
    scorers: Array
    active: Array
    sums: Array
    hidden: Array
    residual: Array
    forecast: Array
    memo_keys: Array
    memo_logits: Array


def weights_of(network: Network) -> Weights:
    def with_bias(weight: Tensor, bias: Tensor) -> Array:
        return np.vstack([weight.numpy(force=True).T, bias.numpy(force=True)])

    body = network.body
    if not (isinstance(body, Perceptron) and reads_slots(network.encoder)):
        raise BlukeError("expert searches only with the built-in network on the slots encoder")
    embed, width = with_bias(body.embed.weight, body.embed.bias), network.shape.width
    largest_sum = max(embed.clip(min=0).sum(0).max(), -embed.clip(max=0).sum(0).min(), 1e-6)
    unit = float(largest_sum) / (np.iinfo(np.int16).max - len(embed))
    # The newest input begins with each older one.
    embed = np.insert(embed, -1, np.zeros((SLOTS.size + 1 - len(embed), width), embed.dtype), axis=0)
    layers = np.array([with_bias(*layer.parameters()) for layer in body.layers], np.float32)
    return Weights(
        _aligned(np.rint(embed / unit).astype(np.int16)),
        unit,
        _aligned(layers.reshape(-1, width + 1, width)),
        _aligned(with_bias(network.head.weight, network.head.bias).T),
        network.shape.relative_bids,
    )


def new_policy(weights: Weights, sees_scores: bool) -> Policy:
    width, features = weights.embed.shape[1], np.zeros(SLOTS.size, np.int8)
    return Policy(
        weights,
        sees_scores,
        features,
        feature_words=features.view(np.int64),
        actions=np.empty(MAX_CHOICES, np.int64),
        scorers=np.empty((2, MAX_CHOICES), np.int64),
        active=np.empty(max(SLOTS.size, width), np.uint32),
        sums=_aligned(np.empty(width, np.int16)),
        hidden=_aligned(np.empty(width, np.float32)),
        residual=_aligned(np.empty(width, np.float32)),
        forecast=np.empty(MAX_HAND_SIZE + 1),
        memo_keys=np.zeros(1 << _MEMO_BITS, np.int64),
        memo_logits=np.empty((1 << _MEMO_BITS, MAX_CHOICES), np.float32),
    )


def _aligned(array: Array) -> Array:
    """A copy that starts on a cache line, so that no vector load straddles two."""
    memory = np.empty(array.nbytes + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@compiled
def favourite_action(policy: Policy, table: Table) -> int:
    return policy.actions[_best(policy.memo_logits[_consult(policy, table)])]


@compiled
def logit_shortfall(policy: Policy, table: Table, action: int) -> float:
    """How far the logit of an action falls short of the favourite's."""
    logits = policy.memo_logits[_consult(policy, table)]
    for choice in range(MAX_CHOICES):
        if policy.actions[choice] == action:
            return logits[_best(logits)] - logits[choice]
    return math.inf


@compiled
def _best(logits: Array) -> int:
    best = 0
    for choice in range(len(logits)):
        best = choice if logits[choice] > logits[best] else best
    return best


@compiled
def _consult(policy: Policy, table: Table) -> int:
    """Fill `policy.actions`, and return the row of the memo that has their logits. Positions recur."""
    choices = count(legal_choices(table))
    write_slots(table, table.seat, policy.sees_scores, policy.features)
    write_choices(table, True, policy.actions, policy.scorers)
    key = _key(policy, choices)
    row = key >> 64 - _MEMO_BITS & below(_MEMO_BITS)
    if policy.memo_keys[row] != key:
        policy.memo_keys[row] = key
        logits = policy.memo_logits[row]
        _fill_hidden(policy)
        logits[choices:] = -math.inf
        if table.phase == BIDDING:
            _score_bids(policy, table, logits[:choices])
        else:
            for choice in range(choices):
                logits[choice] = _score(policy, choice)
    return row


@compiled
def _key(policy: Policy, choices: int) -> int:
    key = choices
    for word in policy.feature_words:
        key = (key ^ key >> 32 ^ word) * _HASH_FACTOR
    for choice in range(choices):
        key = (key ^ key >> 32 ^ policy.scorers[0, choice] << 16 ^ policy.scorers[1, choice]) * _HASH_FACTOR
    return key


@compiled
def _fill_hidden(policy: Policy) -> None:
    weights, hidden, residual = policy.weights, policy.hidden, policy.residual
    _affine(policy.features, weights.embed, policy.active, policy.sums)
    for unit in range(len(hidden)):
        hidden[unit] = max(policy.sums[unit] * np.float32(weights.embed_unit), _ZERO)
    for layer in range(len(weights.layers)):
        _affine(hidden, weights.layers[layer], policy.active, residual)
        for unit in range(len(hidden)):
            hidden[unit] += max(residual[unit], _ZERO)


@compiled
def _find_active(inputs: Array, active: Array) -> int:
    found = 0
    for index in range(len(inputs)):
        active[np.uint32(found)] = index
        found += inputs[index] != 0
    return found


@compiled_loosely
def _affine(inputs: Array, rows: Array, active: Array, sums: Array) -> None:
    """Most inputs are 0. Adding the others' rows four at a time spares loads and stores."""
    found = _find_active(inputs, active)
    for unit in range(len(sums)):
        sums[unit] = rows[-1, unit]
    for index in range(0, found - 3, 4):
        a, b, c, d = active[index], active[index + 1], active[index + 2], active[index + 3]
        w, x, y, z = inputs[a], inputs[b], inputs[c], inputs[d]
        for unit in range(len(sums)):
            sums[unit] += w * rows[a, unit] + x * rows[b, unit] + y * rows[c, unit] + z * rows[d, unit]
    for a in active[found - found % 4 : found]:
        w = inputs[a]
        for unit in range(len(sums)):
            sums[unit] += w * rows[a, unit]


@compiled_loosely
def _output(policy: Policy, output: int) -> float:
    row = policy.weights.head[output]
    total = row[-1]
    for unit in range(len(policy.hidden)):
        total += row[unit] * policy.hidden[unit]
    return total


@compiled
def _score(policy: Policy, choice: int) -> float:
    return _output(policy, policy.scorers[0, choice]) + _output(policy, policy.scorers[1, choice])


@compiled
def _score_bids(policy: Policy, table: Table, logits: Array) -> None:
    is_relative = policy.weights.relative_bids
    for choice in range(len(logits)):
        logits[choice] = 0.0 if is_relative else _score(policy, choice)
    _add_expected_points(policy, table, logits)
    best = _best(logits)
    for choice in range(len(logits) if is_relative else 0):
        score = _output(policy, policy.scorers[0, relative_choice(choice, best)])
        logits[choice] += BID_BOUND * math.tanh(score / BID_BOUND)


@compiled
def _add_expected_points(policy: Policy, table: Table, logits: Array) -> None:
    forecast, peak, total = policy.forecast[: table.hand_size + 1], -math.inf, 0.0
    for taken in range(len(forecast)):
        forecast[taken] = _output(policy, NUM_SCORES + taken)
        peak = max(peak, forecast[taken])
    for taken in range(len(forecast)):
        forecast[taken] = math.exp(forecast[taken] - peak)
        total += forecast[taken]
    for taken in range(len(forecast)):
        chance = forecast[taken] / total
        for choice in range(len(logits)):
            logits[choice] += LOGITS_PER_POINT * chance * points(choice + 1, taken, table.shortfall_penalty)
