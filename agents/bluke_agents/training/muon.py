"""Muon for the hidden layers, beside Adam for the rest.

PyTorch's own Muon always works in bfloat16, which is many times slower on a CPU that lacks it.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from bluke_env.envs.workers import Workers

PROFILED_AS = "Muon"

_MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_LEAST_ROWS = 128  # of a matrix that is quicker in bfloat16, or with other threads at work
# An idle unit's momentum fades into subnormal numbers, on which a CPU multiplies many times slower.
_NEGLIGIBLE = 1e-8


class Muon(torch.optim.Optimizer):
    """Momentum, with each matrix's step made near orthogonal and scaled to the size of Adam's."""

    def __init__(self, matrices: Sequence[Tensor], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__([{"params": matrices}], {"lr": 0.0, "weight_decay": weight_decay})
        self._dtype = dtype

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_dtype": self._dtype}

    def step_on(self, workers: Workers) -> None:
        matrices = self.param_groups[0]["params"]
        with torch.profiler.record_function(PROFILED_AS):
            if any(len(matrix) >= _LEAST_ROWS for matrix in matrices):
                workers.run(lambda share: self._move(matrices[share]), len(matrices))
            else:
                self._move(matrices)

    @torch.no_grad()
    def _move(self, matrices: Sequence[Tensor]) -> None:
        rate, decay = self.param_groups[0]["lr"], self.param_groups[0]["weight_decay"]
        for matrix in matrices:
            assert matrix.grad is not None
            state = self.state[matrix]
            if not state:
                state["momentum"] = torch.zeros_like(matrix)
            momentum = state["momentum"].lerp_(matrix.grad, 1 - _MOMENTUM)
            dtype = self._dtype if len(matrix) >= _LEAST_ROWS else torch.float32
            direction = _orthogonalized(matrix.grad.lerp(momentum, _MOMENTUM).flatten(1).to(dtype))
            if decay:
                matrix.mul_(1 - rate * decay)
            matrix.add_(direction.reshape(matrix.shape), alpha=-rate * 0.2 * max(direction.shape) ** 0.5)


def _orthogonalized(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalized(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    matrix = matrix.masked_fill(matrix.abs() <= _NEGLIGIBLE, 0)  # MPS has no `hardshrink` before torch 2.8
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
