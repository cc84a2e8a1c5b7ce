"""`bluke train`."""

import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import bluke_agents
from bluke_agents.arena.runner import Progress
from bluke_agents.cli.display import print_evaluations, run_and_report, say, shell_word
from bluke_agents.cli.parsing import parse
from bluke_agents.cli.setting_flags import SettingFlags, given_settings
from bluke_agents.training.runs.folder import Row, RunFolder
from bluke_agents.training.trainer import Run


def train(
    settings: SettingFlags,
    config: str | None = None,
    out: Path | None = None,
    resume: bool = False,
    auto_resume: bool = False,
) -> None:
    """Train one network by self-play. Flags override the config. Ctrl-C saves and stops.

    Args:
        config: A preset, such as quick (the default), smoke or full, or a TOML file.
        out: The run folder. By default a new one under runs/; with --resume, the latest there.
        resume: Continue the run from its checkpoint.
        auto_resume: Start the run in --out, continue it, or do nothing if it is finished.
    """
    rating = ""

    def note_rating(row: Row) -> None:
        nonlocal rating
        if "rating" in row:
            is_exact = "exploitability" in row
            rating = (
                f", exploitability {row['exploitability']:.3f}"
                if is_exact
                else f", rating {row['rating']:+.1f}"
            )
            if not sys.stderr.isatty():
                print(
                    f"{row['seconds']:5.0f} s  {row['choices'] / 1e6:.1f}M choices{rating}", file=sys.stderr
                )

    def work(progress: Progress) -> Run:
        return bluke_agents.train(
            config,
            out,
            resume="auto" if auto_resume else resume,
            on_update=note_rating,
            progress=lambda share, note: progress(share, note + rating),
            **given_settings(settings),
        )

    log, handler = logging.getLogger("bluke"), _Saying()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        run_and_report("Training", work, _report)
    finally:
        log.removeHandler(handler)


class _Saying(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def _report(run: Run) -> None:
    # An evaluation that was read back from its file has no margins, and was printed when it was made.
    if run.evaluations and run.evaluations[0].margins:
        print_evaluations("The trained agent", run.evaluations)
        folder = RunFolder(run.folder)
        say(f"Weights: {folder.weights}", f"Learning curve: {folder.curve}")
    if not run.finished and os.environ.get("RANK", "0") == "0":
        say(f"Stopped and saved. Continue with: bluke train --resume --out {shell_word(run.folder)}")


def main(arguments: Sequence[str]) -> None:
    parse(train, "train", arguments)
