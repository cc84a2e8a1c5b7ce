"""The match runner: the same deal sets at any number of tables, a batch at a time, on every core."""

import contextlib
import heapq
import itertools
import math
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Executor, Future, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import joblib

from bluke_agents.arena import pools
from bluke_agents.arena.matches import Luck, Results, play_deal_sets
from bluke_agents.interrupts import Interrupts, uninterrupted
from bluke_agents.notices import note_other_rules
from bluke_agents.players.base import Player
from bluke_agents.players.specs import AgentSpec, make_player
from bluke_env import BlukeError, Rules
from bluke_env.engine.state import Array
from bluke_env.envs.tables import evaluation_seeds
from bluke_env.errors import checked_integer

MAX_WORKERS = 1024

_COSTLY_MOVES = 1000  # in a batch of agents whose moves take milliseconds

Lineup = tuple[int, ...]  # indices of entrants, clockwise
Progress = Callable[[float, str], Any]  # hears the share that is done, and a few words


def no_progress(share: float, note: str) -> None:
    pass


class Entrant:
    def __init__(self, spec: AgentSpec, seed: int) -> None:
        self.spec, self.seed, self.player = spec, seed, make_player(spec, seed)

    @property
    def is_named(self) -> bool:
        """Whether another process can make it."""
        return isinstance(self.spec, str | os.PathLike)


class _Job(NamedTuple):
    first: int
    table: int
    stop: int


@dataclass
class Runner:
    """`workers` changes only the speed. An agent's error ends only its tables, and goes in `errors`."""

    entrants: Sequence[Entrant]
    lineups: Sequence[Lineup]
    rules: Rules
    seed: int
    workers: int | None = None
    log: bool = False
    luck_in: Mapping[int, Luck] = field(default_factory=dict)  # by table
    growth: float | None = (
        None  # a batch is at most this multiple of all before it, so that play can stop early
    )
    remakes: bool = False  # named agents start afresh for each batch, so that any process may play it
    check: Callable[[], None] = Interrupts.give_up_if_overdue
    errors: list[BlukeError] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        if self.workers is not None:
            checked_integer("workers", self.workers, 1, MAX_WORKERS)
        for entrant in self.entrants:
            note_other_rules(entrant.player.weights_file, entrant.player.trained_on, self.rules)

    @property
    def transcripts(self) -> list[Path]:
        return [path for each in self.entrants if (path := each.player.transcript_file)]

    def play(self, deals: int, take: Callable[[int, Results], Any], played: Sequence[int] = ()) -> None:
        """Play each table from its count in `played` to `deals`, or until `take(table, batch)` is true.

        Batches are taken in a fixed order, the earliest deals first. After Ctrl-C, so is each finished
        batch that continues its table's run.
        """
        seeds, played = evaluation_seeds(self.seed, deals), list(played or [0] * len(self.lineups))
        failed: set[int] = set()
        jobs = heapq.merge(*(self._jobs(table, first, deals) for table, first in enumerate(played)))
        waiting: Iterator[_Job] = (job for job in jobs if job.table not in failed)
        first_jobs = list(itertools.islice(waiting, self.workers or joblib.cpu_count()))
        waiting, begun = itertools.chain(first_jobs, waiting), dict[_Job, Future[Results | BlukeError]]()

        def collect(job: _Job) -> bool:
            outcome = begun.pop(job).result()
            if isinstance(outcome, BlukeError):
                self.errors += [] if job.table in failed else [outcome]
                failed.add(job.table)
            elif job.first == played[job.table]:
                played[job.table] = job.stop
                return bool(take(job.table, outcome))
            return False

        try:
            with self._pool(len(first_jobs)) as (submit, slots):
                while True:
                    running = [future for future in begun.values() if not future.done()]
                    for job in itertools.islice(waiting, slots - len(running)):
                        begun[job] = submit(job.table, seeds[job.first : job.stop])
                        running.append(begun[job])
                    if not begun:
                        return
                    wait(running, return_when=FIRST_COMPLETED)
                    for job in list(itertools.takewhile(lambda job: begun[job].done(), begun)):
                        with uninterrupted():
                            if collect(job):
                                begun.clear()
                                raise _EnoughError
        except _EnoughError:
            pass
        except BrokenExecutor:
            self.errors.append(
                BlukeError("a worker process died: an agent may have crashed it or run out of memory")
            )
        finally:
            for job in [job for job, future in begun.items() if future.done() and not future.exception()]:
                collect(job)

    def _players(self, table: int) -> list[Player]:
        return [self.entrants[index].player for index in self.lineups[table]]

    def _jobs(self, table: int, first: int, deals: int) -> Iterator[_Job]:
        """Large batches for speed; small ones for slow agents, so that progress shows and little is lost."""
        players = self._players(table)
        is_slow = any(player.is_slow for player in players)
        most = 8 if is_slow else 256
        least = max(most // 16, 4)
        if any(player.is_costly for player in players):
            moves = _COSTLY_MOVES * (1 if is_slow else 2)
            most = least = min(max(moves // (self.rules.num_moves * len(players)), 1), most)
        if calls := max(player.calls_at_once for player in players):
            # Twice the tables keep a model busy. A short last batch would leave it idle, so all share that.
            fewest, left = math.ceil(2 * calls / len(players)), max(deals - first, 1)
            most = least = math.ceil(left / max(left // fewest, 1))
        if any(player.plays_in_turn for player in players):
            most = least = 1
        if self.remakes:  # which may be slow itself
            most, least = max(most, 8), max(least, 2)
        while first < deals:
            size = most if self.growth is None else min(max(int(self.growth * first), least), most)
            yield _Job(first, table, min(first + size, deals))
            first += size

    @contextlib.contextmanager
    def _pool(self, workers: int) -> Iterator[tuple[Callable[[int, Array], Future[Any]], int]]:
        """A function that starts a batch, and how many to keep started.

        Our own agents release Python's lock, so threads serve them. A user's code needs processes, each of
        which loads it again.
        """
        players, is_over = [entrant.player for entrant in self.entrants], threading.Event()
        runs_python = any(player.runs_python for player in players)
        is_asked = (
            runs_python and self.workers is not None and not any(each.plays_in_turn for each in players)
        )
        in_processes = (
            workers > 1 and (self.remakes or is_asked) and all(each.is_named for each in self.entrants)
        )
        in_processes &= all(each.calls_at_once < 2 for each in players)  # or each process would make as many
        is_shared = in_processes or (workers > 1 and not runs_python)

        def check() -> None:
            self.check()
            if is_over.is_set():
                raise CancelledError

        def submit(table: int, seeds: Array) -> Future[Any]:
            entrants = {index: self.entrants[index] for index in self.lineups[table]}
            specs = {
                index: (
                    each.spec if in_processes or (self.remakes and each.is_named) else each.player,
                    each.seed,
                )
                for index, each in entrants.items()
            }
            options = self.log, self.luck_in.get(table), *([] if in_processes else [check])
            return pool.submit(_play, specs, self.lineups[table], self.rules, seeds, *options)

        opened: Any = (
            (pools.processes if in_processes else pools.threads)(workers) if is_shared else pools.Here()
        )
        pool: Executor
        with opened as pool:
            try:
                yield submit, workers if is_shared else 1
            finally:
                is_over.set()


class _EnoughError(Exception):
    """Ends the workers as an error would."""


def _play(
    specs: dict[int, tuple[AgentSpec, int]], lineup: Lineup, rules: Rules, seeds: Array, *options: Any
) -> Results | BlukeError:
    try:
        players = {index: make_player(*spec) for index, spec in specs.items()}
        return play_deal_sets(rules, [players[index] for index in lineup], seeds, *options)
    except BlukeError as error:
        return error
