"""Decisions that are kept from one update to the next."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from bluke_agents.networks.decisions import CHOICE_COLUMNS, Decisions, blank_memory
from bluke_agents.training.batch import LAST, Batch
from bluke_env import BlukeError
from bluke_env.engine.state import MAX_HAND_SIZE

_WIDTH = 1 + len(CHOICE_COLUMNS)  # of the decisions that are kept


class _Memory:
    """Rows are kept without `open_hands`, `tables` or states. Draws come from torch's global generator."""

    def __init__(self, capacity: int, device: torch.device) -> None:
        self._capacity, self._device, self._seen = capacity, device, 0
        self._columns = list[Tensor]()

    def __len__(self) -> int:
        return min(self._seen, self._capacity)

    def sample(self, count: int) -> Batch:
        """Rows drawn evenly, with replacement, or none while it is empty. Call it after the first `add`."""
        return self.take(torch.randint(max(len(self), 1), (count if len(self) else 0,)).to(self._device))

    def take(self, rows: Tensor) -> Batch:
        columns = [column.index_select(0, rows) for column in self._columns]
        states, turns = (torch.from_numpy(each).to(self._device) for each in blank_memory(len(rows)))
        return Batch._make([Decisions._make([*columns[:_WIDTH], states, turns]), *columns[_WIDTH:], states])

    def state(self) -> dict[str, Any]:
        columns = [column[: len(self)].to("cpu", copy=True) for column in self._columns]
        return {"seen": self._seen, "columns": columns}

    def load_state(self, state: dict[str, Any]) -> None:
        self._seen, self._columns = state["seen"], [self._room_for(column) for column in state["columns"]]
        for kept, column in zip(self._columns, state["columns"], strict=True):
            kept[: len(column)] = column

    def _numbers(self, batch: Batch) -> Tensor:
        """Of the batch's rows, among all that were ever added."""
        return torch.arange(self._seen, self._seen + batch.size)

    def _put(self, batch: Batch, places: Tensor) -> None:
        """The last row for each place gets it. Rows for places past the end are dropped."""
        columns = [*batch.decisions[:_WIDTH], *batch._replace(open_hands=batch.open_hands[:, :0])[1:-1]]
        self._columns = self._columns or [self._room_for(column) for column in columns]
        taken, from_end = np.unique(places.numpy()[::-1], return_index=True)
        pairs = np.stack([taken, batch.size - 1 - from_end])[:, taken < self._capacity]
        targets, rows = torch.from_numpy(pairs).to(self._device)
        for kept, column in zip(self._columns, columns, strict=True):
            kept[targets] = column.index_select(0, rows)  # MPS has no `index_copy_` before torch 2.8
        self._seen += batch.size

    def _room_for(self, column: Tensor) -> Tensor:
        try:
            return column.new_empty((self._capacity, *column.shape[1:]), device=self._device)
        except RuntimeError:
            raise BlukeError(f"{self._device} has no room for a memory of {self._capacity:,} rows") from None


class Replay(_Memory):
    """The latest rows. Their `following` counts the rows of this memory."""

    def add(self, batch: Batch) -> None:
        batch = _hand_by_hand(batch)
        # A decision is older than the one that follows it, so it is also overwritten sooner.
        following = torch.where(
            batch.following == LAST, LAST, (self._seen + batch.following) % self._capacity
        )
        self._put(batch._replace(following=following), self._numbers(batch) % self._capacity)


class Reservoir(_Memory):
    """An even sample of all the rows that were ever added (Vitter's algorithm R)."""

    def add(self, batch: Batch) -> None:
        numbers = self._numbers(batch)
        drawn = (torch.rand(batch.size, dtype=torch.float64) * (numbers + 1)).long()
        self._put(batch, torch.where(numbers < self._capacity, numbers, drawn))


def _hand_by_hand(batch: Batch) -> Batch:
    """Each seat's decisions together, and the seats shuffled, so that a fair sample is overwritten."""
    following = batch.following.cpu()
    last = torch.where(following == LAST, torch.arange(batch.size), following)
    for _ in range(MAX_HAND_SIZE.bit_length()):
        last = last[last]
    order = torch.randperm(batch.size)[last].argsort(stable=True).to(batch.following.device)
    following = torch.where(batch.following == LAST, LAST, order.argsort()[batch.following])
    return batch._replace(following=following).take(order)
