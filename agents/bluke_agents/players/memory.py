"""Where a recurrent network's states are kept. Each belongs to one seat of one match."""

from typing import Protocol

import numpy as np

from bluke_env.engine.state import MAX_PLAYERS, NO_BID, Array, TableArray

_NO_MATCH = -1


class Memory(Protocol):
    """The states of the seats to act at `rows` of some positions."""

    def before(self, positions: TableArray, rows: Array, first: Array) -> Array: ...

    def keep(self, positions: TableArray, rows: Array, states: Array) -> None: ...


class OneMatch:
    """Follows whichever match it is shown. Being shown an earlier turn, it forgets all from there on."""

    def __init__(self) -> None:
        self._after: list[dict[tuple[int, int], Array]] = [{} for _ in range(MAX_PLAYERS)]

    def before(self, positions: TableArray, rows: Array, first: Array) -> Array:
        states = []
        for seat, turn in map(_turn_of, positions[rows]):
            earlier = [each for each in self._after[seat] if each < turn]
            states.append(self._after[seat][earlier[-1]] if earlier else first)
        return np.stack(states)

    def keep(self, positions: TableArray, rows: Array, states: Array) -> None:
        for (seat, turn), state in zip(map(_turn_of, positions[rows]), states, strict=True):
            earlier = {each: kept for each, kept in self._after[seat].items() if each < turn}
            self._after[seat] = earlier | {turn: state}


def _turn_of(position: np.void) -> tuple[int, tuple[int, int]]:
    """The seat to act, with the hands played and its own moves in this one."""
    seat = int(position["seat"])
    moves = int(position["played"][seat]).bit_count() + int(position["bids"][seat] != NO_BID)
    return seat, (int(position["hand_index"]), moves)


class SeatStates:
    """A state for each seat of many tables. `matches[table]` tells a table's match from its next."""

    def __init__(self, first: Array) -> None:
        self._states = np.zeros((0, MAX_PLAYERS, *first.shape), first.dtype)
        self._matches = np.zeros((0, MAX_PLAYERS), np.int64)

    def take(self, tables: Array, seats: Array, matches: Array, first: Array) -> tuple[Array, Array]:
        """The states, and whether each is its match's first."""
        self._make_room(int(tables.max()) + 1)
        states, is_first = self._states[tables, seats], self._matches[tables, seats] != matches
        states[is_first] = first
        return states, is_first

    def put(self, tables: Array, seats: Array, matches: Array, states: Array) -> None:
        self._make_room(int(tables.max(initial=0)) + 1)
        self._states[tables, seats], self._matches[tables, seats] = states, matches

    def current(self, matches: Array) -> tuple[Array, Array, Array]:
        """The tables, seats and states that belong to these matches."""
        tables, seats = np.nonzero(self._matches[: len(matches)] == matches[: len(self._matches), None])
        return tables, seats, self._states[tables, seats]

    def _make_room(self, tables: int) -> None:
        if (more := tables - len(self._states)) > 0:
            self._states = np.pad(self._states, [(0, more), *[(0, 0)] * (self._states.ndim - 1)])
            self._matches = np.pad(self._matches, [(0, more), (0, 0)], constant_values=_NO_MATCH)


class AtTables:
    """The part of a `SeatStates` that a batch of positions is from."""

    def __init__(self, states: SeatStates, tables: Array, matches: Array) -> None:
        self._states, self._tables, self._matches = states, tables, matches

    def before(self, positions: TableArray, rows: Array, first: Array) -> Array:
        return self._states.take(self._tables[rows], positions["seat"][rows], self._matches[rows], first)[0]

    def keep(self, positions: TableArray, rows: Array, states: Array) -> None:
        self._states.put(self._tables[rows], positions["seat"][rows], self._matches[rows], states)
