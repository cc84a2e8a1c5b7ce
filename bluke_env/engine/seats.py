"""Counting seats clockwise."""

from bluke_env.engine.jit import compiled
from bluke_env.engine.state import Table


@compiled
def seat_after(table: Table, seat: int, steps: int) -> int:
    """The seat `steps` places to the left, for 0 <= steps <= players."""
    seat += steps
    return seat - table.players if seat >= table.players else seat


@compiled
def steps_between(table: Table, origin: int, seat: int) -> int:
    """How many places to the left of `origin` a seat is."""
    return seat - origin if seat >= origin else seat - origin + table.players


@compiled
def seat_or_spare(table: Table, seat: int, steps: int) -> int:
    """`seat_after` for any steps up to 3: past the last player, an unused seat whose fields are all 0."""
    return seat_after(table, seat, steps) if steps < table.players else steps
