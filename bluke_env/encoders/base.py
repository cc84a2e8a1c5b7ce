"""What an encoder is: a user's in Python, or a compiled one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from bluke_env.encoders.layout import Layout
from bluke_env.encoders.suits import canonical_view
from bluke_env.encoders.writing import fill_mask
from bluke_env.engine.state import MAX_PLAYERS, ONLY_ROW, Array, TableArray
from bluke_env.errors import BlukeError
from bluke_env.view import PlayerView, table_of, view_of

_SEAT_ARRAYS = tuple(np.array([seat], np.int64) for seat in range(MAX_PLAYERS))


class Encoder(ABC):
    """Turns a seat's view into an observation. Set `name`, `version` and `layout`; write `encode`."""

    name: str
    version: int = 0
    layout: Layout
    batch_dtype: Any = np.float32
    # `_fill` by way of a stage, for more observations than the processor's caches hold.
    _stream: Callable[..., None] | None = None

    @abstractmethod
    def encode(self, view: PlayerView) -> Array:
        """An array of `layout.shape`. Under `canonical_suits` the view arrives relabelled."""

    def _fill(self, tables: TableArray, rows: Array, seats: Array, canonical: bool, out: Array) -> None:
        """Write the observation of `seats[index]` at table `rows[index]` into the flat `out[index]`."""
        for index, (row, seat) in enumerate(zip(rows.tolist(), seats.tolist(), strict=True)):
            view = view_of(tables[row:], seat)
            observation = np.asarray(self.encode(canonical_view(view) if canonical else view))
            if observation.shape != self.layout.shape:
                raise BlukeError(
                    f"encoder {self.name!r} returned shape {observation.shape}, "
                    f"but its layout has shape {self.layout.shape}"
                )
            out[index] = observation.ravel()

    def _observe(
        self, tables: TableArray, seat: int, canonical: bool, scratch: Array, observation: Array, mask: Array
    ) -> None:
        """A float32 observation and a mask at the first table. `scratch` is an `out` of one row."""
        fill_mask(tables, seat, canonical, mask)
        self._fill(tables, ONLY_ROW, _SEAT_ARRAYS[seat], canonical, scratch)
        observation[...] = scratch.reshape(observation.shape)


class CompiledEncoder(Encoder):
    """An encoder of 0s and 1s whose `_fill` is compiled."""

    batch_dtype = np.int8
    _fill: Callable[..., None]

    def encode(self, view: PlayerView) -> Array:
        out = np.empty((1, self.layout.size), np.int8)
        self._fill(table_of(view), ONLY_ROW, np.array([view.seat], np.int64), False, out)
        return out.astype(np.float32).reshape(self.layout.shape)


def observations_at(encoder: Encoder, tables: TableArray, rows: Array, canonical: bool) -> Array:
    """What the seat to act sees at each of `rows`."""
    out = np.empty((len(rows), encoder.layout.size), encoder.batch_dtype)
    encoder._fill(tables, rows, tables["seat"][rows].astype(np.int64), canonical, out)
    return out.reshape(len(rows), *encoder.layout.shape)
