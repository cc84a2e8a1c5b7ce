"""A training run from start to finish: the clock, ratings, logs, checkpoints and Ctrl-C."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from bluke_agents.interrupts import PATIENCE_SECONDS, Interrupts
from bluke_agents.networks.tensors import one_torch_thread
from bluke_agents.networks.weights import check_versions, versions_of
from bluke_agents.notices import warn
from bluke_agents.training.ranks import Ranks
from bluke_agents.training.rating import Rater
from bluke_agents.training.runs.config_file import config_toml
from bluke_agents.training.runs.curve import draw_curve
from bluke_agents.training.runs.folder import CHECKPOINT_FORMAT, Row
from bluke_agents.training.runs.setup import Plan
from bluke_agents.training.runs.writer import Keeper
from bluke_agents.training.trainer import DivergedError, Trainer
from bluke_env import BlukeError


@dataclass
class _Tally:
    seconds: float = 0.0
    choices: int = 0
    best_rating: float = float("-inf")
    unrated: Row | None = None  # the last row, if its rating was interrupted


class Session:
    """Building one checks all that can be checked. Nothing is written until `run`."""

    def __init__(self, plan: Plan, ranks: Ranks) -> None:
        self._plan, self._config, self._folder, self._ranks = plan, plan.config, plan.folder, ranks
        ranks.use(plan.config.device)
        self._rater = Rater(plan.config, plan.parts)
        self.trainer = Trainer(plan.config, ranks, plan.checkpoint is None, plan.parts, plan.first)
        self._tally, self._keeper, self._interrupts = _Tally(), Keeper(plan.folder), Interrupts()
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

    @property
    def is_trained(self) -> bool:
        return self.progress == 1 and self._tally.unrated is None

    def run(self, report: Callable[[float, Row], Any]) -> bool:
        """Train, and return whether the run finished.

        Rank 0 calls `report(progress, figures)` for each logged row. A true result saves and stops.
        """
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._interrupts.held())
            stack.enter_context(one_torch_thread())
            if self._ranks.writes:
                stack.enter_context(self._folder.held())
                stack.callback(self._keeper.close)
                self._forget_what_is_outdated()
            try:
                self._save()
                self._train(report)
                self._save(is_last=True)
            except DivergedError as error:
                raise DivergedError(f"{error}; {self._folder.checkpoint} keeps the last good state") from None
            except KeyboardInterrupt:
                # A slow update was dropped half done, so the last checkpoint stands.
                self.was_interrupted = True
            if self._ranks.writes:
                self._draw_curve()
        self.was_interrupted |= self._interrupts.came
        return self.progress == 1 and not self.was_interrupted

    def _forget_what_is_outdated(self) -> None:
        if self._plan.checkpoint is not None:
            logs_again = self._tally.unrated is not None or self.trainer.updates == 0
            self._folder.drop_metrics_after(self.trainer.updates - logs_again)
            if self.progress < 1:
                self._folder.evaluation.unlink(missing_ok=True)

    def _train(self, report: Callable[[float, Row], Any]) -> None:
        for row in self._updates():
            if self._ranks.writes:
                self._keeper.log(row)
            is_enough = self._ranks.writes and report(self.progress, dict(row))
            stops, interrupts = zip(
                *self._ranks.gather((bool(is_enough), self._interrupts.came)), strict=True
            )
            self.was_interrupted = any(interrupts)
            if any(stops) or self.was_interrupted:
                return

    def _updates(self) -> Iterator[Row]:
        tally, ratings = self._tally, self._config.ratings
        if tally.unrated is not None or (ratings and self.trainer.updates == 0):
            yield self._rated(tally.unrated or self._position())
        saved_at, started = tally.seconds, None
        while self.progress < 1:
            progress, began = self.progress, time.perf_counter()
            figures = self.trainer.update(progress)
            now = time.perf_counter()
            # The clock starts after this process's first update, which may have had to compile.
            started = now - tally.seconds if started is None else started
            reports = self._ranks.gather((now - started, now - began, figures["batch_choices"]))
            clocks, durations, choices = zip(*reports, strict=True)
            tally.seconds, tally.choices = clocks[0], tally.choices + sum(choices)
            row = self._position() | figures
            yield self._rated(row) if int(self.progress * ratings) > int(progress * ratings) else row
            # An interrupt will not wait for a slow update, so each of those begins from a checkpoint.
            is_slow = max(durations) > PATIENCE_SECONDS / 2
            if is_slow or tally.seconds - saved_at >= self._config.checkpoint_seconds:
                self._save()
                saved_at = tally.seconds

    def _position(self) -> Row:
        return {
            "update": self.trainer.updates,
            "seconds": self._tally.seconds,
            "choices": self._tally.choices,
        }

    def _rated(self, row: Row) -> Row:
        """The row with its rating, or, if that is interrupted, without: resuming makes up for it."""
        self._tally.unrated = None
        try:
            return row | self._rate() if self._ranks.writes else row
        except KeyboardInterrupt:
            self._tally.unrated, self._interrupts.came = row, True
            return row

    def _rate(self) -> Row:
        """The best weights so far are kept."""
        agent = self.trainer.agent()
        with self._interrupts.welcome():
            row = self._rater.figures(agent)
        if row["rating"] > self._tally.best_rating:
            self._tally.best_rating = row["rating"]
            self._keeper.keep_best(agent.network, self._provenance())
        return row

    def _save(self, is_last: bool = False) -> None:
        state = self.trainer.state()
        if self._ranks.writes:
            settings = {"config": self._config.model_dump(), "file_settings": self._plan.file_settings}
            with contextlib.nullcontext() if is_last else self._keeper.trying():
                self._keeper.save(
                    {"trainer": state, "tally": asdict(self._tally), **settings, **self._versions()},
                    config_toml(self._config, self._plan.ignored),
                    self.trainer.agent().network,
                    self._provenance(),
                )

    def _draw_curve(self) -> None:
        try:
            draw_curve(list(self._folder.read_metrics()), self._config.rating_opponent, self._folder.curve)
        except BlukeError as error:
            warn(str(error))

    def _versions(self) -> dict[str, Any]:
        return versions_of(self.trainer.network.encoder) | {"format_version": CHECKPOINT_FORMAT}

    def _provenance(self) -> dict[str, Any]:
        return (
            self._position()
            | self._config.rule_options()
            | self._config.model_dump(include={"reward", "algorithm", "other_rules"})
        )
