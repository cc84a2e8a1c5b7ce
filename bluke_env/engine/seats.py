"""Counting seats clockwise."""

import numpy as np

from bluke_env.engine.bits import either, unsigned, widened
from bluke_env.engine.jit import compiled
from bluke_env.engine.state import MAX_PLAYERS, Table

# Both are by the number of players, a seat, and then steps or another seat.
_PLAYERS, _FROM, _OTHER = np.ogrid[: MAX_PLAYERS + 1, :MAX_PLAYERS, :MAX_PLAYERS]
_SEAT_OR_SPARE = np.where(_OTHER < _PLAYERS, (_FROM + _OTHER) % _PLAYERS.clip(1), _OTHER).astype(np.int8)
_STEPS_BETWEEN = (_OTHER - _FROM + _PLAYERS * (_OTHER < _FROM)).astype(np.int8)


@compiled
def seat_after(table: Table, seat: int, steps: int) -> int:
    """The seat `steps` places to the left, for 0 <= steps <= players."""
    return seat + steps - either(seat + steps >= table.players, table.players, 0)


@compiled
def steps_between(table: Table, origin: int, seat: int) -> int:
    """How many places to the left of `origin` a seat is."""
    return widened(_STEPS_BETWEEN[unsigned(table.players), unsigned(origin), unsigned(seat)])


@compiled
def seat_or_spare(table: Table, seat: int, steps: int) -> int:
    """`seat_after` for any steps up to 3: past the last player, an unused seat whose fields are all 0."""
    return widened(_SEAT_OR_SPARE[unsigned(table.players), unsigned(seat), unsigned(steps)])
