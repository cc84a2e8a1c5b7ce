"""Playing a tournament: which tables to seat, and sharing them among processes."""

import contextlib
import functools
import itertools
import multiprocessing
import os
import random
import re
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field, replace
from pathlib import Path

from bluke_agents.arena.evaluation import MAX_AGENTS
from bluke_agents.arena.matches import Results, in_batches, play_deal_sets
from bluke_agents.interrupts import uninterrupted
from bluke_agents.notices import note_other_rules, noticed
from bluke_agents.players.specs import make_player
from bluke_env import BlukeError, Record, Rules
from bluke_env.engine.state import Array
from bluke_env.envs.tables import evaluation_seeds
from bluke_env.errors import checked_integer, checked_seed

MAX_DEALS = 100_000
MAX_WORKERS = 1024
MAX_MIXED_TABLES = 24

_POSITION = re.compile(r" \(hand \d+, seat .*")

Lineup = tuple[int, ...]  # indices of agents, clockwise
_Job = tuple[Lineup, Array]


def lineups(agents: int, players: int) -> list[Lineup]:
    """Each agent alone against copies of each other one; then tables of three or four different agents."""
    if players == 2:
        return list(itertools.combinations(range(agents), 2))
    pairs = itertools.combinations(range(agents), 2)
    alone = [(one, *[many] * (players - 1)) for pair in pairs for one, many in (pair, pair[::-1])]
    if agents == 2:
        return alone
    groups = list(itertools.combinations(range(agents), players))
    groups = groups or [(*range(agents), twice) for twice in range(agents)]
    groups = sorted(random.Random(0).sample(groups, min(len(groups), MAX_MIXED_TABLES // 2)))
    # It matters who sits on whose left, so each group plays both ways round.
    return alone + [order for group in groups for order in _both_ways(group)]


def _both_ways(group: Lineup) -> list[Lineup]:
    """Every rotation is played anyway, so a mirror image that is a rotation is the same table."""
    rotations = (group[start:] + group[:start] for start in range(len(group)))
    return [group] if group[::-1] in rotations else [group, group[::-1]]


@dataclass
class Tournament:
    """After `play`, `results` holds what was finished, even if `errors` is not empty.

    That is each lineup's unbroken run of deal sets from the first, so that lineups share their deals.
    """

    specs: Sequence[str]
    rules: Rules
    deals: int
    seed: int = 0
    save: Callable[[Iterable[Record]], None] | None = None  # is given the matches as they finish
    results: dict[Lineup, Results] = field(default_factory=dict, init=False)
    errors: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        checked_integer("the number of agents", len(self.specs), 2, MAX_AGENTS)
        seeds = evaluation_seeds(checked_seed(self.seed), checked_integer("deals", self.deals, 2, MAX_DEALS))
        agents = [make_player(spec) for spec in self.specs]
        self._jobs: list[_Job] = [
            (lineup, batch)
            for lineup in lineups(len(agents), self.rules.num_players)
            for batch in in_batches(seeds, [agents[index] for index in lineup])
        ]
        self._finished: dict[int, Results | None] = {}  # until they are collected; None if they failed
        self._collected = 0
        self._cut_short: set[Lineup] = set()
        for agent in agents:
            note_other_rules(agent, self.rules)

    @property
    def names(self) -> list[str]:
        """The specs, numbered where one is given more than once."""
        specs = list(self.specs)
        return [
            spec if specs.count(spec) == 1 else f"{spec} #{specs[: index + 1].count(spec)}"
            for index, spec in enumerate(specs)
        ]

    @property
    def total_deal_sets(self) -> int:
        return sum(len(batch) for _, batch in self._jobs)

    def play(
        self, workers: int | None = None, advance: Callable[[int], None] = lambda deal_sets: None
    ) -> None:
        """An agent's error ends only the tables that it sits at."""
        workers = checked_integer("workers", _cores() if workers is None else workers, 1, MAX_WORKERS)
        play_job = functools.partial(_play_job, tuple(self.specs), self.rules, self.save is not None)
        broken: set[Lineup] = set()
        waiting = (job for job in range(len(self._jobs)) if self._jobs[job][0] not in broken)
        try:
            with _submitter(min(workers, len(self._jobs))) as (submit, slots):
                running: dict[Future[Results | str], int] = {}
                while True:
                    for job in itertools.islice(waiting, slots - len(running)):
                        running[submit(play_job, self._jobs[job])] = job
                    if not running:
                        return
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        job, outcome = running.pop(future), future.result()
                        self._finished[job] = outcome if isinstance(outcome, Results) else None
                        if isinstance(outcome, Results):
                            advance(len(outcome.scores))
                        elif self._jobs[job][0] not in broken:
                            broken.add(self._jobs[job][0])
                            self._note_error(outcome)
                    self._collect()
        except BrokenProcessPool:
            self.errors.append("a worker process died: an agent may have crashed it or run out of memory")
        finally:
            self._collect(to_the_end=True)

    def _note_error(self, error: str) -> None:
        """An agent fails at each of its tables, in some position or other: one example is enough."""
        if _POSITION.sub("", error) not in (_POSITION.sub("", each) for each in self.errors):
            self.errors.append(error)

    def _collect(self, to_the_end: bool = False) -> None:
        """Take in finished jobs in their own order, whichever process was first."""
        for job in range(self._collected, len(self._jobs)):
            lineup = self._jobs[job][0]
            if not (to_the_end or job in self._finished or lineup in self._cut_short):
                return
            self._collected, batch = job + 1, self._finished.pop(job, None)
            if batch is None:
                self._cut_short.add(lineup)
            elif lineup not in self._cut_short:
                with uninterrupted():
                    earlier = [self.results[lineup]] if lineup in self.results else []
                    self.results[lineup] = Results.joined([*earlier, replace(batch, logs=())])
                    if self.save is not None:
                        self.save(batch.records([self.names[agent] for agent in lineup]))


def _play_job(specs: tuple[str, ...], rules: Rules, log: bool, job: _Job) -> Results | str:
    """Agents are made afresh for each job, so its result does not depend on which process had it."""
    lineup, seeds = job
    try:
        agents = {index: make_player(specs[index], seed=index) for index in set(lineup)}
        return play_deal_sets(rules, [agents[index] for index in lineup], seeds, log)
    except BlukeError as error:
        return str(error)


@contextlib.contextmanager
def _submitter(workers: int) -> Iterator[tuple[Callable[..., Future[Results | str]], int]]:
    """A function that starts a job, and how many jobs to keep started."""
    if workers == 1:
        yield _run_here, 1
        return
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(
        workers, multiprocessing.get_context("spawn"), _prepare_worker, (noticed,)
    ) as pool:
        try:
            yield pool.submit, 2 * workers
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


def _run_here(function: Callable[[_Job], Results | str], job: _Job) -> Future[Results | str]:
    future = Future[Results | str]()
    future.set_result(function(job))
    return future


def _prepare_worker(already_noticed: set[Path]) -> None:
    noticed.update(already_noticed)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["OMP_NUM_THREADS"] = "1"  # read when an agent first imports torch


def _end_with_parent() -> None:
    """A parent that is killed outright cannot end its workers."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
