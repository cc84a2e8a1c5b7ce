"""Layer norm, and the layers that read its result, in 16-bit fixed point.

Their inputs are bounded and none is 0. At half the size, their weights stay in a nearer cache.
"""

import math
from typing import NamedTuple

import numpy as np

from bluke_agents.networks.compiled.vectors import add_pair_products, aligned, as_rows, load, store
from bluke_env.engine.jit import compiled, compiled_loosely
from bluke_env.engine.state import Array

_EPSILON = 1e-5  # torch's
_LARGEST = np.iinfo(np.int16).max - 1
_LARGEST_SUM = 2**30
_ZERO = np.float32(0)


class FixedTiles(NamedTuple):
    """Each tile of outputs has a row for each pair of inputs, and a last one for the bias."""

    rows: Array  # [tile, pair]
    units: Array  # [tile]: the worth of 1 in its sums


class Normalized(NamedTuple):
    """One thread's inputs to those layers, in two views."""

    numbers: Array
    pairs: Array


def fixed_tiles(tiles: Array, width: int) -> FixedTiles:
    """From `[tile, input, output]`, with the bias as a last input. `width` inputs are normalized."""
    weights, bias, input_scale = tiles[:, :-1], tiles[:, -1:], _LARGEST / math.sqrt(width)
    largest_sum = (np.linalg.norm(weights, axis=1) * math.sqrt(width) + abs(bias[:, 0])).max(1) * input_scale
    units = np.maximum(np.maximum(abs(weights).max((1, 2)) / _LARGEST, largest_sum / _LARGEST_SUM), 1e-20)
    count, inputs, outputs = weights.shape
    pairs = np.zeros((count, -(-inputs // 2) * 2, outputs), np.int16)
    pairs[:, :inputs] = np.rint(weights / units[:, None, None])
    pairs = pairs.reshape(count, -(-inputs // 2), 2, outputs).swapaxes(2, 3).copy().view(np.int32)[..., 0]
    rows = np.hstack([pairs, np.rint(bias * input_scale / units[:, None, None]).astype(np.int32)])
    return FixedTiles(
        as_rows(aligned(rows)).reshape(rows.shape[:2]), (units / input_scale).astype(np.float32)
    )


def new_normalized(inputs: int) -> Normalized:
    numbers = np.zeros(inputs, np.int16)
    return Normalized(numbers, numbers.view(np.int32))


@compiled_loosely
def normalize(units: Array, normalized: Normalized, in_place: bool) -> None:
    total = squares = _ZERO
    for unit in range(len(units)):
        total += units[unit]
    mean = np.float32(total / len(units))
    for unit in range(len(units)):
        squares += (units[unit] - mean) * (units[unit] - mean)
    scale = np.float32(1 / math.sqrt(squares / len(units) + _EPSILON))
    fixed_scale = np.float32(scale * _LARGEST / math.sqrt(len(units)))
    for unit in range(len(units)):
        normalized.numbers[unit] = np.int32(np.rint((units[unit] - mean) * fixed_scale))
    for unit in range(len(units) if in_place else 0):
        units[unit] = (units[unit] - mean) * scale


@compiled
def multiply(tiles: FixedTiles, tile: int, normalized: Normalized, sums: Array) -> None:
    """Fill the one row of `sums`, in the tile's unit."""
    rows = tiles.rows[tile]
    total = load(rows, len(rows) - 1)
    for pair in range(len(rows) - 1):
        total = add_pair_products(total, normalized.pairs[pair], load(rows, pair))
    store(sums, 0, total)
