"""`bluke train`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from bluke_agents.cli import INTERRUPTED
from bluke_agents.cli.display import print_evaluations, progress_bar, say, shell_word
from bluke_agents.cli.parsing import parse
from bluke_agents.cli.setting_flags import SettingFlags, given_settings
from bluke_agents.training.ranks import joined_ranks
from bluke_agents.training.run import closing_evaluations, trained_agent
from bluke_agents.training.runs.folder import Row
from bluke_agents.training.runs.setup import Plan, plan_new_or_resumed_run, plan_new_run, plan_resumed_run
from bluke_agents.training.session import Session


def train(
    settings: SettingFlags,
    config: str | None = None,
    out: Path | None = None,
    resume: bool = False,
    auto_resume: bool = False,
) -> int:
    """Train one network by self-play. Flags override the config. Ctrl-C saves and stops.

    Args:
        config: A preset, such as quick (the default), smoke or full, or a TOML file.
        out: The run folder. By default a new one under runs/; with --resume, the latest there.
        resume: Continue the run from its checkpoint.
        auto_resume: Start the run in --out, continue it, or do nothing if it is finished.
    """
    make_plan = plan_new_or_resumed_run if auto_resume else plan_resumed_run if resume else plan_new_run
    with joined_ranks() as ranks:
        plan = make_plan(config, given_settings(settings), out, ranks)
        session, tell = Session(plan, ranks), say if ranks.writes else lambda *_: None
        if auto_resume and session.is_trained and ranks.share(plan.folder.evaluation.exists):
            tell(f"The run in {plan.folder.path} is finished.")
            return 0
        tell(f"Training in {plan.folder.path} on {ranks.device}")
        finished = run_with_progress(session, quiet=not ranks.writes)
    if ranks.writes and finished:
        finished = _report(plan, session)
    if not finished:
        tell(f"Stopped and saved. Continue with: bluke train --resume --out {shell_word(plan.folder.path)}")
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


def _report(plan: Plan, session: Session) -> bool:
    """Returns whether the closing evaluation was finished."""
    folder, results = plan.folder, []
    try:
        with progress_bar() as bar:
            task = bar.add_task("Evaluating", total=None, note="")
            for result in bar.track(closing_evaluations(plan, trained_agent(session)), task_id=task):
                results.append(result)
        folder.save_evaluations(results)
    except KeyboardInterrupt:
        return False
    finally:
        if results:
            print_evaluations("The trained agent", results)
    say(f"Weights: {folder.weights}", f"Learning curve: {folder.curve}")
    return True


def main(arguments: Sequence[str]) -> int:
    return parse(train, "train", arguments)
