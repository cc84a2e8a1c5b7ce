"""What the single and the vector view share: who sits where, and the form of an observation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from bluke_agents.players.seating import LEARNER, expect_seats
from bluke_agents.players.specs import AgentSpec, make_player
from bluke_env import BlukeError, Encoder
from bluke_env.engine.actions import NUM_ACTIONS, TAP
from bluke_env.engine.jit import compiled
from bluke_env.engine.rng import SEATING_STREAM, substream
from bluke_env.engine.state import Array, TableArray
from bluke_env.errors import checked_integer

Opponents = AgentSpec | Sequence[AgentSpec]


class TablePlan:
    """`opponents` is one spec for all, or one for each seat clockwise from the learner's left."""

    def __init__(self, players: int, opponents: Opponents, seat: int | str | None, tables: int) -> None:
        specs: Any = list(opponents) if isinstance(opponents, list | tuple) else [opponents]
        if len(specs) not in (1, players - 1):
            raise BlukeError(
                f"opponents must be one agent, or {players - 1} for {players} players, not {len(specs)}"
            )
        self.players = [make_player(spec) for spec in specs]
        self._clockwise = np.array([LEARNER, *np.arange(players - 1) % len(specs)])
        expect_seats([self.players[index] for index in self._clockwise[1:]], tables)
        self._seat = None if seat in (None, "random") else checked_integer("seat", seat, 0, players - 1)

    def seat_everyone(self, tables: TableArray) -> tuple[Array, Array]:
        """The learner's seat at each table, which the match's seed decides, and `occupants[row, seat]`."""
        seats = np.full(len(tables), self._seat or 0)
        if self._seat is None:
            _draw_seats(tables, seats)
        return seats, self._clockwise[np.arange(len(self._clockwise)) - seats[:, None]]


@compiled
def _draw_seats(tables: TableArray, seats: Array) -> None:
    for row in range(len(tables)):
        seats[row] = substream(tables[row].seed, SEATING_STREAM) % np.uint64(tables[row].players)


class ObservationForm:
    """A plain array or, with `dict_keys`, a dict of it and the mask under those two keys."""

    def __init__(self, encoder: Encoder, dict_keys: Sequence[str] | None) -> None:
        self._keys = dict_keys
        self.space: spaces.Space[Any] = encoder.layout.space()
        if dict_keys is not None:
            if (
                not isinstance(dict_keys, list | tuple)
                or len({*map(str, dict_keys)}) != 2
                or len(dict_keys) != 2
            ):
                raise BlukeError(f'dict_keys must be two names, such as ("obs", "mask"), not {dict_keys!r}')
            mask = spaces.Box(0, 1, (NUM_ACTIONS,), np.int8)
            self.space = spaces.Dict(dict(zip(dict_keys, (self.space, mask), strict=True)))

    def pack(self, observation: Array, mask: Array) -> Any:
        return observation if self._keys is None else {self._keys[0]: observation, self._keys[1]: mask.copy()}


def open_final_mask(mask: Array, over: Any) -> Array:
    """A copy that allows the tap where the match is over: libraries run the policy there too."""
    mask = mask.copy()
    mask[..., TAP] |= over
    return mask
