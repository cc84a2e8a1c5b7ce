"""A training run from start to finish: the clock, ratings, logs, checkpoints and Ctrl-C."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from bluke_agents.learning.weights import check_versions, save_weights, versions_of
from bluke_agents.tensors import one_torch_thread
from bluke_agents.training.config_file import config_toml
from bluke_agents.training.curve import draw_curve
from bluke_agents.training.plan import Plan
from bluke_agents.training.ranks import Ranks
from bluke_agents.training.rating import Rater
from bluke_agents.training.run_folder import CHECKPOINT_FORMAT
from bluke_agents.training.trainer import DivergedError, Trainer
from bluke_env import BlukeError
from bluke_env.files import write_whole

Row = dict[str, float]


@dataclass
class _Tally:
    seconds: float = 0.0
    choices: int = 0
    best_rating: float = float("-inf")


class Session:
    """Building one checks all that can be checked. Nothing is written until `run`."""

    def __init__(self, plan: Plan, ranks: Ranks) -> None:
        self._plan, self._config, self._folder, self._ranks = plan, plan.config, plan.folder, ranks
        ranks.use(plan.config.device)
        self._rater = Rater(plan.config, plan.parts)
        self.trainer = Trainer(plan.config, ranks, plan.checkpoint is None, plan.parts, plan.first)
        self._tally = _Tally()
        self.was_interrupted = False
        if plan.checkpoint is not None:
            try:
                check_versions(plan.checkpoint, self._versions())
                self.trainer.load_state(plan.checkpoint["trainer"])
            except BlukeError as error:
                raise BlukeError(f"{plan.folder.checkpoint}: {error}") from None
            self._tally = _Tally(**plan.checkpoint["tally"])

    @property
    def progress(self) -> float:
        by_updates = self.trainer.updates / self._config.updates if self._config.updates else 0.0
        by_time = self._tally.seconds / 60 / self._config.minutes if self._config.minutes else 0.0
        return min(max(by_updates, by_time), 1.0)

    def run(self, report: Callable[[float, Row], Any]) -> bool:
        """Train, and return whether the run finished.

        Rank 0 calls `report(progress, figures)` for each logged row. A true result saves and stops.
        """
        with contextlib.ExitStack() as stack:
            interrupted = stack.enter_context(_noting_interrupts())
            stack.enter_context(one_torch_thread())
            log = stack.enter_context(self._logging()) if self._ranks.writes else None
            self._save()
            try:
                for row in self._updates():
                    if log is not None:
                        log(row)
                    is_enough = log is not None and report(self.progress, dict(row))
                    stops, interrupts = zip(
                        *self._ranks.gather((bool(is_enough), interrupted.is_set())), strict=True
                    )
                    self.was_interrupted = any(interrupts)
                    if any(stops) or self.was_interrupted:
                        break
            except DivergedError as error:
                raise DivergedError(f"{error}; {self._folder.checkpoint} keeps the last good state") from None
            self._save()
            if self._ranks.writes:
                draw_curve(
                    list(self._folder.read_metrics()), self._config.rating_opponent, self._folder.curve
                )
        return self.progress == 1

    def _updates(self) -> Iterator[Row]:
        tally, ratings = self._tally, self._config.ratings
        if ratings and self.trainer.updates == 0:
            yield self._position() | self._rate()
        saved_at, started = tally.seconds, None
        while self.progress < 1:
            progress = self.progress
            figures = self.trainer.update(progress)
            # The clock starts after this process's first update, which may have had to compile.
            started = time.perf_counter() - tally.seconds if started is None else started
            reports = self._ranks.gather((time.perf_counter() - started, figures["batch_choices"]))
            clocks, choices = zip(*reports, strict=True)
            tally.seconds, tally.choices = clocks[0], tally.choices + sum(choices)
            rating = self._rate() if int(self.progress * ratings) > int(progress * ratings) else {}
            yield self._position() | figures | rating
            if tally.seconds - saved_at >= self._config.checkpoint_seconds:
                self._save()
                saved_at = tally.seconds

    def _position(self) -> Row:
        return {
            "update": self.trainer.updates,
            "seconds": self._tally.seconds,
            "choices": self._tally.choices,
        }

    def _rate(self) -> Row:
        """The best weights so far are kept."""
        if not self._ranks.writes:
            return {}
        agent = self.trainer.agent()
        row = self._rater.figures(agent)
        if row["rating"] > self._tally.best_rating:
            self._tally.best_rating = row["rating"]
            save_weights(agent.network, self._folder.best_weights, self._provenance())
        return row

    def _save(self) -> None:
        state = self.trainer.state()
        if self._ranks.writes:
            settings = {"config": self._config.model_dump(), "file_settings": self._plan.file_settings}
            self._folder.save_checkpoint(
                {"trainer": state, "tally": asdict(self._tally), **settings, **self._versions()}
            )
            write_whole(self._folder.config, config_toml(self._config, self._plan.ignored))
            save_weights(self.trainer.agent().network, self._folder.weights, self._provenance())

    def _versions(self) -> dict[str, Any]:
        return versions_of(self.trainer.network.encoder) | {"format_version": CHECKPOINT_FORMAT}

    def _provenance(self) -> dict[str, Any]:
        return (
            self._position()
            | self._config.rule_options()
            | self._config.model_dump(include={"reward", "algorithm"})
        )

    @contextlib.contextmanager
    def _logging(self) -> Iterator[Callable[[Row], None]]:
        with self._folder.held():
            if self._plan.checkpoint is not None:
                self._folder.drop_metrics_after(self.trainer.updates or -1)
            with SummaryWriter(str(self._folder.tensorboard), purge_step=self._tally.choices + 1) as board:

                def log(row: Row) -> None:
                    self._folder.append_metrics(row)
                    for name, value in row.items():
                        board.add_scalar(name, value, self._tally.choices)

                yield log


@contextlib.contextmanager
def _noting_interrupts() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into an event, so that the run stops between updates."""
    interrupted = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, lambda *_: interrupted.set()) for number in numbers}
    try:
        yield interrupted
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
