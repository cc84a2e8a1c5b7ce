"""Linear layers that skip needless work on a CPU: most inputs are 0, and most outputs are never read.

Elsewhere, and for sizes that would gain nothing, they are plain matrix products with the same results.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bluke_agents.networks.compiled.vectors import (
    LANES,
    Vector,
    add_scaled,
    as_rows,
    dot,
    load,
    nonzero_lanes,
    store,
)
from bluke_agents.networks.precision import HAS_AMX
from bluke_env.engine.bits import lowest
from bluke_env.engine.jit import IS_COMPILING, compiled
from bluke_env.engine.state import Array

# Finite, so that masked choices add 0, not NaN, to an entropy or its gradient.
MASKED = -1e9

# The weights of a block of inputs stay in the nearest cache while so many rows use them.
BLOCK, _ROWS_AT_ONCE = 64, 256
_LEAST_ROWS = 64
_WIDTHS = range(LANES, 513, LANES)


def sparse_linear(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`linear(inputs, weight, bias)`, for inputs of any type."""
    dtype, can_skip = (
        _layers_dtype("cpu"),
        inputs.dtype == torch.int8 and inputs.shape[1] == weight.shape[1] >= LANES,
    )
    zeros_are_cheap = HAS_AMX and dtype == torch.bfloat16  # that unit multiplies them faster than we skip
    if can_skip and not zeros_are_cheap and _is_worth_compiling(inputs, len(weight)):
        return _SparseLinear.apply(inputs.contiguous(), weight, bias).to(dtype)
    return functional.linear(as_floats(inputs), weight, bias)


def picked_linear(inputs: Tensor, weight: Tensor, bias: Tensor, picks: Tensor) -> Sequence[Tensor]:
    """For each group of `picks[row, group, place]`, those outputs of the linear layer, in float32.

    A group is padded with the pick after the last output, which gives `MASKED`.
    """
    if _is_worth_compiling(inputs, inputs.shape[1]):
        return _PickedLinear.apply(inputs.float().contiguous(), weight, bias, picks)
    outputs = functional.pad(functional.linear(inputs, weight, bias).float(), (0, 1), value=MASKED)
    return outputs.gather(1, picks.flatten(1).long()).chunk(picks.shape[1], 1)


def as_floats(values: Tensor) -> Tensor:
    """Small integers are exact in the layers' own precision, which saves a second cast."""
    return values.to(_layers_dtype(values.device.type) if values.dtype == torch.int8 else torch.float32)


def _layers_dtype(device: str) -> torch.dtype:
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32


def _is_worth_compiling(inputs: Tensor, width: int) -> bool:
    if torch.compiler.is_compiling():  # as for an export
        return False
    return inputs.is_cpu and len(inputs) >= _LEAST_ROWS and width in _WIDTHS and IS_COMPILING


def _rows(tensor: Tensor) -> Array:
    return as_rows(tensor.contiguous().numpy(force=True))


class _SparseLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(inputs)
        sums = torch.empty(len(inputs), len(weight))
        _add_up(inputs.numpy(), _rows(weight.T), _rows(bias), _rows(sums))
        return sums

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor]:
        (inputs,) = context.saved_tensors
        by_input = torch.zeros(inputs.shape[1], gradient.shape[1])
        _share_out(inputs.numpy(), _rows(gradient), _rows(by_input))
        return None, by_input.T, gradient.sum(0)


@compiled
def nonzero_in_block(row: Array, start: int) -> int:
    """The set of the next `BLOCK` places of a row that are not 0. The last lanes overlap the others."""
    places = 0
    for first in range(start, min(start + BLOCK, len(row)), LANES):
        within = min(first, len(row) - LANES)
        places |= nonzero_lanes(row, within) >> first - within << first - start
    return places


@compiled
def add_block(total: Vector, row: Array, start: int, weights: Array) -> Vector:
    places = nonzero_in_block(row, start)
    while places:
        place = np.uint64(start + lowest(places))
        total = add_scaled(total, row[place], load(weights, place))
        places &= places - 1
    return total


@compiled
def _add_up(inputs: Array, weights: Array, bias: Array, sums: Array) -> None:
    for first in range(0, len(inputs), _ROWS_AT_ONCE):
        for start in range(0, inputs.shape[1], BLOCK):
            for index in range(first, min(first + _ROWS_AT_ONCE, len(inputs))):
                total = load(sums, index) if start else load(bias, 0)
                store(sums, index, add_block(total, inputs[index], start, weights))


@compiled
def _share_out(inputs: Array, gradients: Array, by_input: Array) -> None:
    for first in range(0, len(inputs), _ROWS_AT_ONCE):
        for start in range(0, inputs.shape[1], BLOCK):
            for index in range(first, min(first + _ROWS_AT_ONCE, len(inputs))):
                row, gradient = inputs[index], load(gradients, index)
                places = nonzero_in_block(row, start)
                while places:
                    place = np.uint64(start + lowest(places))
                    store(by_input, place, add_scaled(load(by_input, place), row[place], gradient))
                    places &= places - 1


class _PickedLinear(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, inputs: Tensor, weight: Tensor, bias: Tensor, picks: Tensor
    ) -> tuple[Tensor, ...]:
        context.save_for_backward(inputs, weight, picks)
        outputs = np.empty((picks.shape[1], len(picks), picks.shape[2]), np.float32)
        _pick(_rows(inputs), _rows(weight), bias.numpy(force=True), picks.numpy(), outputs)
        return tuple(map(torch.from_numpy, outputs))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        inputs, weight, picks = context.saved_tensors
        of_inputs, of_weight, of_bias = map(torch.zeros, (inputs.shape, weight.shape, len(weight)))
        given = _rows(inputs), _rows(weight), picks.numpy(), torch.stack(gradients).numpy()
        _unpick(*given, _rows(of_inputs), _rows(of_weight), of_bias.numpy())
        return of_inputs, of_weight, of_bias, None


@compiled
def _pick(inputs: Array, weights: Array, bias: Array, picks: Array, outputs: Array) -> None:
    for index in range(len(inputs)):
        features = load(inputs, index)
        for group in range(len(outputs)):
            outputs[group, index] = MASKED
            for place, output in enumerate(picks[index, group]):
                if output == len(weights):
                    break
                outputs[group, index, place] = bias[output] + dot(features, load(weights, output))


@compiled
def _unpick(
    inputs: Array,
    weights: Array,
    picks: Array,
    gradients: Array,
    of_inputs: Array,
    of_weights: Array,
    of_bias: Array,
) -> None:
    for index in range(len(inputs)):
        features, total = load(inputs, index), load(of_inputs, index)
        for group in range(len(gradients)):
            for place, output in enumerate(picks[index, group]):
                if output == len(weights):
                    break
                gradient = gradients[group, index, place]
                total = add_scaled(total, gradient, load(weights, output))
                store(of_weights, output, add_scaled(load(of_weights, output), gradient, features))
                of_bias[output] += gradient
        store(of_inputs, index, total)
