"""The network's policy in compiled code, one position at a time.

Search and self-play ask thousands of questions that each depend on the last answer. A call into PyTorch
costs as much as fifty of these, and holds Python's lock.
"""

import math
from typing import NamedTuple

import numpy as np
from torch import nn

from bluke_agents.networks.bids import BID_HEADS, LOGITS_PER_POINT, BidHead, scoring_choice
from bluke_agents.networks.body import Perceptron
from bluke_agents.networks.choices import (
    MAX_CHOICES,
    NUM_OUTPUTS,
    NUM_SCORES,
    OWN,
    ROLE,
    SCORER_KINDS,
    write_choices,
)
from bluke_agents.networks.compiled.normalized import (
    FixedTiles,
    Normalized,
    fixed_tiles,
    multiply,
    new_normalized,
    normalize,
)
from bluke_agents.networks.compiled.suit_head import (
    SuitUnits,
    SuitWeights,
    add_suit_scores,
    new_suit_units,
    suit_weights_of,
)
from bluke_agents.networks.compiled.vectors import add_scaled, add_whole, aligned, as_rows, dot, load, store
from bluke_agents.networks.decisions import reads_slots
from bluke_agents.networks.network import Network
from bluke_agents.networks.sparse import BLOCK, nonzero_in_block
from bluke_env.encoders.slots import SLOTS, write_slots
from bluke_env.engine.bits import count
from bluke_env.engine.jit import compiled
from bluke_env.engine.moves import legal_choices
from bluke_env.engine.scoring import points
from bluke_env.engine.state import BIDDING, MAX_HAND_SIZE, Array, Table

_TILE = 96  # the outputs whose sums fit in the vector registers
_ZERO = np.float32(0)
# For each byte, the places of its bits, with those of the ones first.
_ONES_IN_BYTE = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.uint32)


class Weights(NamedTuple):
    """A layer is a row for each tile of outputs and each input, so an input of 0 skips a row.

    The bias is a last input.
    """

    embed: Array  # in 16-bit fixed point, which halves the memory that each position reads
    embed_unit: float
    layers: Array  # without layer norm
    normalized_layers: FixedTiles  # with it, layer after layer
    head: Array  # [output, tile of inputs]: only a few outputs are needed
    head_bias: Array
    bid_head: BidHead
    normalized_units: int  # 0 without layer norm
    suit_head: SuitWeights


class Policy(NamedTuple):
    """Weights, and the buffers of one thread."""

    weights: Weights
    scores_from: int
    features: Array
    actions: Array
    scorers: Array
    active: Array
    sums: Array  # a tile of the first layer
    residual: Array  # a tile of a later one
    fixed_residual: Array
    normalized: Normalized
    hidden: Array
    hidden_tiles: Array  # the same memory
    inputs: Array  # the values of the `active` units
    forecast: Array
    suit_units: SuitUnits


def can_compile(network: Network) -> bool:
    return isinstance(network.body, Perceptron) and reads_slots(network.encoder)


def weights_of(network: Network) -> Weights:
    """Units that do nothing fill up the last tile."""
    body, width = network.body, -(-network.shape.width // _TILE) * _TILE
    assert isinstance(body, Perceptron)
    # The newest input begins with each older one.
    embed = _padded(body.embed, SLOTS.size, width)
    largest_sum = max(embed.clip(min=0).sum(0).max(), -embed.clip(max=0).sum(0).min(), 1e-6)
    unit = float(largest_sum) / (np.iinfo(np.int16).max - body.embed.in_features - 1)
    layers = np.array([_padded(layer, width, width) for layer in body.layers], np.float32)
    tiles = _tiled(layers.reshape(-1, width + 1, width))
    has_norm = isinstance(body.norm, nn.LayerNorm)
    plain, normalized = (tiles[:0], tiles) if has_norm else (tiles, tiles[:0])
    head = _padded(network.head, width, NUM_OUTPUTS)
    return Weights(
        _as_rows(_tiled(np.rint(embed / unit).astype(np.int16)[None])[0]),
        unit,
        _as_rows(plain),
        fixed_tiles(normalized.reshape(-1, width + 1, _TILE), network.shape.width),
        as_rows(aligned(head[:-1].T).reshape(-1, _TILE)).reshape(NUM_OUTPUTS, -1),
        head[-1],
        BID_HEADS[network.shape.bid_head],
        network.shape.width * has_norm,
        suit_weights_of(network.suit_head),
    )


def new_policy(weights: Weights, scores_from: int) -> Policy:
    hidden = aligned(np.empty(len(weights.embed) * _TILE, np.float32))
    return Policy(
        weights,
        scores_from,
        features=np.zeros(SLOTS.size, np.int8),
        actions=np.empty(MAX_CHOICES, np.int64),
        scorers=np.empty((len(SCORER_KINDS), MAX_CHOICES), np.int64),
        active=np.empty(max(SLOTS.size, len(hidden)) + BLOCK, np.uint32),
        sums=as_rows(aligned(np.empty(_TILE, np.int16))),
        residual=as_rows(aligned(np.empty(_TILE, np.float32))),
        fixed_residual=as_rows(aligned(np.empty(_TILE, np.int32))),
        normalized=new_normalized(len(hidden)),
        hidden=hidden,
        hidden_tiles=as_rows(hidden.reshape(-1, _TILE)),
        inputs=np.empty_like(hidden),
        forecast=np.empty(MAX_HAND_SIZE + 1),
        suit_units=new_suit_units(),
    )


def _padded(layer: nn.Module, inputs: int, outputs: int) -> Array:
    """`[input, output]`, with the bias as a last input."""
    weight, bias = (each.numpy(force=True) for each in layer.parameters())
    matrix = np.zeros((inputs + 1, outputs), np.float32)
    matrix[: weight.shape[1], : len(bias)], matrix[-1, : len(bias)] = weight.T, bias
    return matrix


def _tiled(layers: Array) -> Array:
    """From `[layer, input, output]` to `[layer, tile, input, output]`."""
    count, inputs, outputs = layers.shape
    return layers.reshape(count, inputs, outputs // _TILE, _TILE).swapaxes(1, 2)


def _as_rows(tiles: Array) -> Array:
    return as_rows(aligned(tiles)).reshape(tiles.shape[:-1])


@compiled
def best_choice(logits: Array) -> int:
    best = 0
    for choice in range(len(logits)):
        best = choice if logits[choice] > logits[best] else best
    return best


@compiled
def look_at(policy: Policy, table: Table) -> int:
    """Fill the policy's `features`, `actions` and `scorers`, and count the choices."""
    write_slots(table, table.seat, table.num_hands >= policy.scores_from, policy.features)
    write_choices(table, True, policy.actions, policy.scorers)
    return count(legal_choices(table))


@compiled
def fill_logits(policy: Policy, table: Table, logits: Array) -> None:
    """One for each choice of the position last looked at. This fills `hidden` too."""
    _fill_hidden(policy)
    if table.phase == BIDDING:
        _score_bids(policy, table, logits)
    else:
        for choice in range(len(logits)):
            logits[choice] = _score(policy, choice)
        suit_head = policy.weights.suit_head
        add_suit_scores(
            suit_head, policy.suit_units, policy.features, policy.normalized, policy.scorers, logits
        )


@compiled
def _fill_hidden(policy: Policy) -> None:
    _embed(policy)
    for layer in range(len(policy.weights.layers)):
        _add_layer(policy, policy.weights.layers[layer])
    if policy.weights.normalized_units:
        _add_normalized_layers(policy)


@compiled
def _embed(policy: Policy) -> None:
    """Every feature is 0 or 1."""
    active = policy.active[: _find_active(policy.features, policy.active)]
    unit = np.float32(policy.weights.embed_unit)
    for tile in range(len(policy.weights.embed)):
        rows = policy.weights.embed[tile]
        total = load(rows, len(rows) - 1)
        for feature in active:
            total = add_whole(total, load(rows, feature))
        store(policy.sums, 0, total)
        sums, hidden = policy.sums[0].numbers, policy.hidden[_TILE * tile :]
        for place in range(_TILE):
            hidden[place] = max(sums[place] * unit, _ZERO)


@compiled
def _add_layer(policy: Policy, tiles: Array) -> None:
    active, inputs = policy.active[: _find_active(policy.hidden, policy.active)], policy.inputs
    for index in range(len(active)):
        inputs[index] = policy.hidden[active[index]]
    for tile in range(len(tiles)):
        rows = tiles[tile]
        total = load(rows, len(rows) - 1)
        for index in range(len(active)):
            total = add_scaled(total, inputs[index], load(rows, active[index]))
        store(policy.residual, 0, total)
        residual, hidden = policy.residual[0].numbers, policy.hidden[_TILE * tile :]
        for place in range(_TILE):
            hidden[place] += max(residual[place], _ZERO)


@compiled
def _add_normalized_layers(policy: Policy) -> None:
    tiles, units = policy.weights.normalized_layers, policy.hidden[: policy.weights.normalized_units]
    for tile in range(len(tiles.units)):
        first = _TILE * (tile % len(policy.hidden_tiles))
        if first == 0:
            normalize(units, policy.normalized, False)
        multiply(tiles, tile, policy.normalized, policy.fixed_residual)
        sums, hidden, unit = policy.fixed_residual[0].numbers, policy.hidden[first:], tiles.units[tile]
        for place in range(_TILE):
            hidden[place] += max(np.float32(sums[place]) * unit, _ZERO)
    normalize(units, policy.normalized, True)


@compiled
def _find_active(inputs: Array, active: Array) -> int:
    """Most inputs are 0. List the places of the others, and count them."""
    found = 0
    for start in range(0, len(inputs), BLOCK):
        places = nonzero_in_block(inputs, start)
        for first in range(0, BLOCK, 8):
            # Writing eight places whatever their number spares a branch that would mispredict.
            byte = places >> first & 255
            for index in range(8):
                active[np.uint64(found + index)] = start + first + _ONES_IN_BYTE[byte, index]
            found += count(byte)
    return found


@compiled
def _output(policy: Policy, output: int) -> float:
    rows, total = policy.weights.head[output], policy.weights.head_bias[output]
    for tile in range(len(rows)):
        total += dot(load(rows, tile), load(policy.hidden_tiles, tile))
    return total


@compiled
def _score(policy: Policy, choice: int) -> float:
    return _output(policy, policy.scorers[OWN, choice]) + _output(policy, policy.scorers[ROLE, choice])


@compiled
def _score_bids(policy: Policy, table: Table, logits: Array) -> None:
    head = policy.weights.bid_head
    for choice in range(len(logits)):
        logits[choice] = 0.0 if head.below else _score(policy, choice)
    _add_expected_points(policy, table, logits)
    best = best_choice(logits)
    for choice in range(best):
        logits[choice] = max(logits[choice], logits[best] - head.largest_gap)
    for choice in range(len(logits) if head.below else 0):
        score = _output(policy, policy.scorers[OWN, scoring_choice(head.below, head.above, choice, best)])
        logits[choice] += head.bound * math.tanh(score / head.bound) if head.bound < math.inf else score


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
