"""Named fields: one table of them gives an observation's offsets, space and documentation."""

import math
from collections import namedtuple
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from bluke_env.engine.state import Array
from bluke_env.errors import BlukeError


@dataclass(frozen=True)
class Field:
    """A run of values in an observation, each from `low` to `high`."""

    name: str
    shape: tuple[int, ...]
    doc: str = ""
    low: float = 0
    high: float = 1

    @property
    def size(self) -> int:
        """How many values it has."""
        return math.prod(self.shape)


class Layout:
    """Fields laid end to end, as a flat vector or folded into `shape`. `size` counts their values."""

    def __init__(self, *fields: Field, shape: tuple[int, ...] | None = None) -> None:
        self.fields = fields
        *self._starts, self.size = accumulate((field.size for field in fields), initial=0)
        self.shape = shape or (self.size,)
        if not fields or len({field.name for field in fields}) < len(fields):
            raise BlukeError("a layout needs at least one field, and a different name for each")
        if math.prod(self.shape) != self.size:
            raise BlukeError(f"the fields hold {self.size} values, which do not fill the shape {shape}")

    def offsets(self) -> Any:
        """Where each field starts, as a named tuple, which compiled code reads as constants."""
        return self._by_name(self._starts)

    def sizes(self) -> Any:
        """How many values each field has, in the same form."""
        return self._by_name(field.size for field in self.fields)

    def _by_name(self, values: Iterable[int]) -> Any:
        kind: Any = namedtuple("ByField", [field.name for field in self.fields])  # type: ignore[misc]
        return kind(*values)

    def space(self, dtype: Any = np.float32) -> Box:
        """The observation space, with each field's own bounds."""
        sizes = [field.size for field in self.fields]
        low = np.repeat([field.low for field in self.fields], sizes).astype(dtype)
        high = np.repeat([field.high for field in self.fields], sizes).astype(dtype)
        return Box(low.reshape(self.shape), high.reshape(self.shape), dtype=dtype)

    def split(self, observation: Array) -> dict[str, Array]:
        """One observation, or a batch of them, by field name."""
        batch = observation.shape[: observation.ndim - len(self.shape)]
        flat = observation.reshape(*batch, self.size)
        return {
            field.name: flat[..., start : start + field.size].reshape(*batch, *field.shape)
            for field, start in zip(self.fields, self._starts, strict=True)
        }

    def markdown(self) -> str:
        """A table of the fields, with their offsets, shapes and meanings."""
        rows = (
            f"| `{field.name}` | {start} | {' × '.join(map(str, field.shape))} | {field.doc} |"
            for field, start in zip(self.fields, self._starts, strict=True)
        )
        return "\n".join(["| Field | Offset | Shape | Meaning |", "|---|---|---|---|", *rows])
