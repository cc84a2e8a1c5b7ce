"""Timing that holds up on a machine whose speed drifts."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

from bluke_env.errors import MissingExtraError

Work = Callable[[], int]  # does a little work, and says how many things it did

_ROUNDS = 7


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    peer: str = ""
    peer_value: float | None = None
    note: str = ""

    @property
    def ratio(self) -> float | None:
        return self.value / self.peer_value if self.peer_value else None


def rates(seconds: float, *works: Work) -> list[float]:
    """The median rate of each, after a warm-up. They take turns, so that drift falls on all alike."""
    for work in works:
        work()
    rounds = [[_rate(work, seconds / _ROUNDS) for work in works] for _ in range(_ROUNDS)]
    return [statistics.median(each) for each in zip(*rounds, strict=True)]


def _rate(work: Work, seconds: float) -> float:
    done, started = 0, time.perf_counter()
    while True:
        done += work()
        if (elapsed := time.perf_counter() - started) >= seconds:
            return done / elapsed


def beside_peer(
    name: str, unit: str, ours: Work, peer: str, make_peer: Callable[[], Work], seconds: float
) -> Figure:
    """Where the peer is not installed, ours is still measured."""
    try:
        theirs = make_peer()
    except MissingExtraError as error:
        return Figure(name, rates(seconds, ours)[0], unit, peer, note=str(error))
    value, peer_value = rates(seconds, ours, theirs)
    return Figure(name, value, unit, peer, peer_value)
