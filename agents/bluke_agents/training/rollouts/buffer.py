"""The memory of a batch, which the next update uses again unless the algorithm has kept it."""

import weakref
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from bluke_agents.networks.decisions import CHOICE_COLUMNS, Decisions, blank_choices, blank_memory
from bluke_agents.networks.network import Network
from bluke_agents.networks.open_hands import open_hands_size
from bluke_agents.training.batch import Batch
from bluke_agents.training.teachers import bytes_in_use
from bluke_env.engine.state import MAX_PLAYERS, Array


class Buffer:
    """Columns by name. The engine writes `host`, and the network reads `device`. On a CPU the two are one."""

    def __init__(self, network: Network, capacity: int, hands: int) -> None:
        encoder, device = network.encoder, network.device
        blank = {
            "observations": np.zeros((0, *encoder.layout.shape), encoder.batch_dtype),
            **dict(zip(CHOICE_COLUMNS, blank_choices(0), strict=True)),
            "states": network.first_state()[None] if network.has_memory else blank_memory(0)[0],
            **dict.fromkeys(("choices", "further_tricks", "following", "turns"), np.zeros(0, np.int64)),
            **dict.fromkeys(("log_probabilities", "values", "outcomes", "lots"), np.zeros(0, np.float32)),
            "open_hands": np.zeros((0, open_hands_size(network.shape.critic_playouts)), np.int8),
            "holders": np.zeros((0, MAX_PLAYERS), np.int64),
            "tables": np.zeros((0, bytes_in_use(hands)), np.uint8),
        }
        self._device, self._is_on_host = device, device.type == "cpu"
        self._staged, self.host, self.device = dict[str, Tensor](), dict[str, Array](), dict[str, Tensor]()
        self._lent = weakref.WeakValueDictionary[str, Array]()
        for name, like in blank.items():
            self._allocate(name, like, capacity)

    def _allocate(self, name: str, like: Array, rows: int) -> None:
        # NumPy's zeros take no memory until they are written.
        staged = torch.from_numpy(np.zeros((rows, *like.shape[1:]), like.dtype))
        self._staged[name] = staged = staged.pin_memory() if self._device.type == "cuda" else staged
        self.host[name], self.device[name] = staged.numpy(), staged.to(self._device)

    def reclaim(self) -> None:
        """Before writing again: leave any column of the last batch that is still held to its holder."""
        for name in list(self._lent):
            self._allocate(name, self.host[name], len(self.host[name]))
        self._lent.clear()

    def send(self, names: Iterable[str], rows: slice) -> list[Tensor]:
        """Start moving these rows from the host, and return them as they will be on the device."""
        if self._is_on_host:  # NumPy slices without letting go of Python's lock
            return [torch.from_numpy(self.host[name][rows]) for name in names]
        return [self.device[name][rows].copy_(self._staged[name][rows], non_blocking=True) for name in names]

    def append(self, start: int, other: "Buffer", count: int) -> None:
        """Copy the first `count` rows of another buffer to row `start`, on the device."""
        for name, column in self.device.items():
            column[start : start + count] = other.device[name][:count]
        following = self.device["following"][start : start + count]
        following.add_(following >= 0, alpha=start)

    def batch(self, count: int) -> Batch:
        decisions = Decisions(*(self._lend(name, count) for name in Decisions._fields))
        return Batch(decisions, *(self._lend(name, count) for name in Batch._fields[1:]))

    def _lend(self, name: str, count: int) -> Tensor:
        if not self._is_on_host:
            return self.device[name][:count].clone()
        # A copy would be slow. This array lives as long as any tensor on its memory does.
        self._lent[name] = rows = self.host[name][:count]
        return torch.from_numpy(rows)
