"""`bluke train`."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from bluke_agents.cli import INTERRUPTED
from bluke_agents.cli.display import print_evaluations, progress_bar
from bluke_agents.cli.parsing import parse
from bluke_agents.cli.setting_flags import SettingFlags, given_settings
from bluke_agents.training.plan import Plan, plan_new_run, plan_resumed_run
from bluke_agents.training.ranks import joined_ranks
from bluke_agents.training.run import closing_evaluations, trained_agent
from bluke_agents.training.session import Row, Session


def train(
    settings: SettingFlags,
    config: str | None = None,
    out: Path | None = None,
    resume: bool = False,
) -> int:
    """Train one network by self-play. Flags override the config. Ctrl-C saves and stops.

    Args:
        config: A preset, such as quick (the default), smoke or full, or a TOML file.
        out: The run folder. By default a new one under runs/; with --resume, the latest there.
        resume: Continue the run from its checkpoint.
    """
    with joined_ranks() as ranks:
        plan = (plan_resumed_run if resume else plan_new_run)(config, given_settings(settings), out, ranks)
        session = Session(plan, ranks)
        if ranks.writes:
            print(f"Training in {plan.folder.path} on {ranks.device}", flush=True)
        finished = run_with_progress(session, quiet=not ranks.writes)
    if ranks.writes and finished:
        _report(plan, session)
    elif ranks.writes:
        folder = shlex.quote(str(plan.folder.path))
        print(f"Stopped and saved. Continue with: bluke train --resume --out {folder}")
    return 0 if finished else INTERRUPTED


def run_with_progress(session: Session, quiet: bool = False) -> bool:
    with progress_bar(disable=quiet) as bar:
        task = bar.add_task("Training", total=1.0, note="compiling, the first time only")
        rating = ""

        def report(progress: float, row: Row) -> None:
            nonlocal rating
            if "exploitability" in row:
                rating = f", exploitability {row['exploitability']:.3f}"
            elif "rating" in row:
                rating = f", rating {row['rating']:+.1f}"
            note = f"{row['choices'] / 1e6:.1f}M choices{rating}"
            bar.update(task, completed=progress, note=note)
            if bar.disable and "rating" in row:
                print(f"{progress:4.0%}  {row['seconds']:5.0f} s  {note}", file=sys.stderr, flush=True)

        return session.run(report)


def _report(plan: Plan, session: Session) -> None:
    folder = plan.folder
    with progress_bar() as bar:
        task = bar.add_task("Evaluating", total=None, note="")
        results = list(bar.track(closing_evaluations(plan, trained_agent(session)), task_id=task))
    folder.save_evaluations(results)
    print_evaluations("The trained agent", results)
    print(f"Weights: {folder.weights}\nLearning curve: {folder.curve}")


def main(arguments: Sequence[str]) -> int:
    return parse(train, "train", arguments)
