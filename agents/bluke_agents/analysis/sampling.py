"""Which of a player's matches to review."""

import copy
import functools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from bluke_agents.arena.runner import Progress
from bluke_env import BlukeError, Game, Record
from bluke_env.errors import shown, suggestion
from bluke_env.files import PathLike
from bluke_env.record.index import RecordIndex

Records = PathLike | Record | Game | Iterable[PathLike | Record | Game]

_NAMES_SHOWN = 12


class Listed(NamedTuple):
    file: str | None
    number: int  # from 1, in that file or among the records given
    players: tuple[str, ...]
    finished: bool
    read: Callable[[], Record]


class Seat(NamedTuple):
    match: Listed
    seat: int


def seats_of(records: Records, player: str, seed: int, progress: Progress) -> tuple[str, list[Seat]]:
    """The player's name as the records spell it, and every seat that it took, in a random order.

    Unfinished matches would lower a figure for a whole match, so they count only if none is finished.
    """
    if not isinstance(player, str):
        raise BlukeError(f"player must be a name in the records, not {shown(player)}")
    matches = []
    for match in _listed(records):
        matches.append(match)
        progress(0.0, f"reading: {len(matches):,} matches")
    name = _spelling(player, [*dict.fromkeys(name for match in matches for name in match.players)])
    seats = [
        Seat(match, seat) for match in matches for seat, each in enumerate(match.players) if each == name
    ]
    seats = [each for each in seats if each.match.finished] or seats
    return name, [seats[index] for index in np.random.default_rng(seed).permutation(len(seats))]


def _listed(records: Any) -> Iterator[Listed]:
    is_one = isinstance(records, str | os.PathLike) or not isinstance(records, Iterable)
    for number, given in enumerate([records] if is_one else records, 1):
        if isinstance(given, str | os.PathLike):
            yield from _in_file(os.fspath(given))
        elif isinstance(given, Record | Game):
            record = given if isinstance(given, Record) else Record(given)
            players, is_over = tuple(record.players), record.game.is_over
            yield Listed(None, number, players, is_over, functools.partial(copy.copy, record))
        else:
            raise BlukeError(f"records must be files, Records or Games, not {type(given).__name__}")


def _in_file(path: str) -> Iterator[Listed]:
    index = RecordIndex(path, path)
    for number, outcome in enumerate(index.outcomes(), 1):
        if outcome.fault:
            raise BlukeError(outcome.fault)
        yield Listed(path, number, outcome.players, outcome.finished, functools.partial(index.record, number))


def _spelling(player: str, names: list[str]) -> str:
    alike = [name for name in names if name.casefold() == player.strip().casefold()]
    if player in names or len(alike) == 1:
        return player if player in names else alike[0]
    listed = ", ".join(map(shown, names[:_NAMES_SHOWN])) + ", …" * (len(names) > _NAMES_SHOWN)
    raise BlukeError(
        f"the records have no player {shown(player)}: they have {listed or 'none'}{suggestion(player, names)}"
    )
