"""Gradient descent on any loss: shuffled minibatches, shared among threads and averaged over ranks."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bluke_agents.networks.unrolling import shuffled_by_hand
from bluke_agents.training.batch import Batch
from bluke_agents.training.hardware import Hardware
from bluke_agents.training.muon import Muon
from bluke_agents.training.runs.config import TrainConfig
from bluke_env import BlukeError

Figures = dict[str, float]
Loss = Callable[..., dict[str, Tensor]]
Column = Batch | Tensor

_WARM_UP = 0.02  # of the run
_LEAST_SHARE = 512  # rows of a minibatch that are worth a thread


class DivergedError(BlukeError):
    """A gradient or a weight is no longer finite."""


class Optimizer:
    """Muon for a module's hidden matrices, and Adam for its other parameters."""

    def __init__(
        self, module: nn.Module, config: TrainConfig, hardware: Hardware, is_thread_safe: bool
    ) -> None:
        self._is_thread_safe = is_thread_safe
        self._module, self._config, self._hardware = module, config, hardware
        self._parameters = [each for each in module.parameters() if each.requires_grad]
        hidden = _hidden_matrices(module)
        dtype = torch.bfloat16 if hardware.bfloat16 else torch.float32
        self._adam = torch.optim.Adam(
            [each for each in self._parameters if each not in hidden], betas=(0.9, 0.99), fused=True
        )
        self._muon = Muon([each for each in self._parameters if each in hidden], config.weight_decay, dtype)

        # Threads would race for dropout's draws and batch norm's statistics.
        self._is_shared = getattr(module, "is_pure", False)

    def descend(self, loss: Loss, *columns: Column, progress: float, rows: Tensor | None = None) -> Figures:
        """Take `epochs × minibatches` steps on `loss(*columns of a minibatch)["loss"]`, within any `rows`.

        `loss` returns means over its rows, and any other entries are logged. Every rank must call this
        equally often, even with no rows.
        """
        config = self._config
        learning_rate = between(config.learning_rate, config.final_learning_rate, progress)
        learning_rate *= min(0.1 + progress / _WARM_UP, 1.0)
        for optimizer in (self._adam, self._muon):
            optimizer.param_groups[0]["lr"] = learning_rate
        losses, norms = list[dict[str, Tensor]](), list[Tensor]()
        self._make_gradients()
        self._module.train()
        count, turns = _length(columns[0] if rows is None else rows), self._turns(columns, rows)
        try:
            for picks in self._minibatches(count, turns):
                losses += self._find_gradient(loss, columns, picks if rows is None else rows[picks])
                norms.append(self._step())
        finally:
            self._module.eval()
        for statistic in self._module.buffers():
            self._hardware.ranks.equalize(statistic)
        series = {name: [each[name] for each in losses] for name in (losses[0] if losses else ())}
        means = [torch.stack(values).float().mean() for values in (*series.values(), norms)]
        figures = dict(zip([*series, "gradient_norm"], torch.stack(means).tolist(), strict=True))
        return figures | {"learning_rate": learning_rate}

    def state_dict(self) -> dict[str, Any]:
        return {"adam": self._adam.state_dict(), "muon": self._muon.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._adam.load_state_dict(state["adam"])
        self._muon.load_state_dict(state["muon"])

    def _make_gradients(self) -> None:
        """A row for each thread. Each parameter's `grad` is a view of the first."""
        hardware, sizes = self._hardware, [each.numel() for each in self._parameters]
        self._gradients = torch.zeros(hardware.workers.threads, sum(sizes), device=hardware.device)
        for parameter, gradient in zip(self._parameters, self._gradients[0].split(sizes), strict=True):
            parameter.grad = gradient.view_as(parameter)

    def _turns(self, columns: Sequence[Column], rows: Tensor | None) -> Tensor | None:
        """For a network with memory, whose minibatches must hold whole hands."""
        batch = next((each for each in columns if isinstance(each, Batch)), None)
        if batch is None or not getattr(self._module, "has_memory", False):
            return None
        return batch.decisions.turns if rows is None else batch.decisions.turns[rows]

    def _minibatches(self, count: int, turns: Tensor | None) -> Iterator[Tensor]:
        """Large ones are topped up with repeats to a round size: see `padded_length`."""
        parts = self._config.minibatches
        padded = -(-count // (64 * parts)) * 64 * parts if count >= 512 * parts else count
        for _ in range(self._config.epochs):
            shuffled = torch.randperm(count) if turns is None else shuffled_by_hand(turns)
            order = torch.from_numpy(np.resize(shuffled.numpy(), padded))
            yield from order.to(self._hardware.device).tensor_split(parts)

    def _find_gradient(self, loss: Loss, columns: Sequence[Column], rows: Tensor) -> list[dict[str, Tensor]]:
        if not len(rows):
            self._gradients[0].zero_()
            return []
        shares = rows.tensor_split(self._hardware.shares(len(rows), _LEAST_SHARE) if self._is_shared else 1)

        def forward(index: int) -> tuple[Tensor, dict[str, Tensor]]:
            with torch.enable_grad():
                with self._hardware.mixed_precision():
                    losses = _checked(loss(*(_taken(column, shares[index]) for column in columns)))
                return losses["loss"] * (len(shares[index]) / len(rows)), losses

        # A user's loss may draw random numbers, so threads share only its backward pass.
        in_order = [] if self._is_thread_safe else list(map(forward, range(len(shares))))

        def differentiate(share: slice) -> dict[str, Tensor]:
            total, losses = in_order[share.start] if in_order else forward(share.start)
            gradients = torch.autograd.grad(total, self._parameters, materialize_grads=True)
            # In PyTorch 2.6, the zeros for an unused parameter ask for a gradient of their own.
            torch.cat([each.detach().reshape(-1) for each in gradients], out=self._gradients[share.start])
            return {name: value.detach() for name, value in losses.items()}

        losses = self._hardware.workers.run(differentiate, len(shares))
        for other in self._gradients[1 : len(shares)]:
            self._gradients[0] += other
        return losses

    def _step(self) -> Tensor:
        """Returns the gradient's length. Nothing here waits for the device."""
        gradient = self._gradients[0]
        self._hardware.ranks.average(gradient)
        norm = gradient.norm()
        gradient *= (self._config.max_grad_norm / (norm + 1e-6)).clamp(max=1)
        self._adam.step()
        self._muon.step_on(self._hardware.workers)
        return norm


def between(start: float, end: float, progress: float) -> float:
    return start + progress * (end - start)


def _hidden_matrices(module: nn.Module) -> set[Tensor]:
    """The weights of linear, convolutional, attention and recurrent layers, but for the outputs."""
    kinds = (
        nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d | nn.MultiheadAttention | nn.RNNBase | nn.RNNCellBase
    )
    outputs = getattr(module, "output_layers", ())
    layers = (layer for layer in module.modules() if isinstance(layer, kinds) and layer not in outputs)
    return {each for layer in layers for each in layer.parameters(recurse=False) if each.ndim > 1}


def _length(column: Column) -> int:
    return column.size if isinstance(column, Batch) else len(column)


def _taken(column: Column, rows: Tensor) -> Column:
    return column.take(rows) if isinstance(column, Batch) else column.index_select(0, rows)


def _checked(losses: Any) -> dict[str, Tensor]:
    is_dict = isinstance(losses, dict) and "loss" in losses
    if not (is_dict and all(isinstance(each, Tensor) and each.ndim == 0 for each in losses.values())):
        raise BlukeError('a loss function must return a dict of 0-d tensors, with the total under "loss"')
    return dict(losses)
