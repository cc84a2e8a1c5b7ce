"""`bluke benchmark`."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from bluke_agents.arena.benchmark import SUITES, Task, obstacle, provenance, run_task
from bluke_agents.arena.markup import latex_table, markdown_table
from bluke_agents.arena.side_by_side import side_by_side
from bluke_agents.arena.statistics import Entry
from bluke_agents.cli.display import json_text, percent, print_slips, print_table, progress_bar, say, signed
from bluke_agents.cli.parsing import parse
from bluke_agents.players.specs import files_of
from bluke_env import BlukeError
from bluke_env.files import check_writable, write_whole

_NEWER_SUITE = "This is suite v0. --suite v1 has a harder opponent and tells strong agents apart."


def benchmark(
    agent: str | None = None,
    /,
    out: Path | None = None,
    json: bool = False,
    suite: Literal["v0", "v1"] | None = None,
    fraction: float = 1.0,
    compare: tuple[Path, ...] = (),
    format: Literal["terminal", "markdown", "latex"] = "terminal",
) -> None:
    """Run a suite of tasks with fixed deals and opponents, or set stored results side by side.

    Args:
        agent: An agent spec.
        out: The JSON result. By default benchmark-DATE-TIME.json in the current folder.
        json: Print the result too, in place of the table.
        suite: By default v0. v1 has a harder opponent, more deals and an exact task.
        fraction: For a slow agent: play only this share of each task's deal sets, from the first.
        compare: Results to print as one table, in place of running an agent.
        format: The form of that table.
    """
    if compare:
        if (agent, out, json, suite, fraction) != (None, None, False, None, 1):
            raise BlukeError("--compare prints stored results, so it takes no agent and no flag but --format")
        _compare(compare, format)
        return
    if agent is None or format != "terminal" or agent.lower().endswith(".json"):
        raise BlukeError("give an agent to run, or --compare RESULT.json ... with any --format")
    if not 0 < fraction <= 1:
        raise BlukeError(f"fraction must be above 0 and at most 1, not {fraction}")
    out = out or Path(f"benchmark-{time.strftime('%Y%m%d-%H%M%S')}.json")
    check_writable(out, inputs=files_of(agent))
    result = provenance(agent, f"bluke-suite-{suite or 'v0'}")
    if suite is None:
        print(_NEWER_SUITE, file=sys.stderr if json else sys.stdout, flush=True)
    try:
        _run_tasks(agent, SUITES[result["suite"]], fraction, result, out)
    finally:
        if "tasks" in result:
            _print(result, out, json)


def _compare(paths: Sequence[Path], format: str) -> None:
    rows, caption = side_by_side(paths)
    if format == "terminal":
        print_table(caption, rows[0], rows[1:])
    else:
        print((markdown_table if format == "markdown" else latex_table)(rows, caption))


def _run_tasks(agent: str, suite: Sequence[Task], fraction: float, result: Entry, out: Path) -> None:
    skipped = {task.name: cause for task in suite if (cause := obstacle(agent, task))}
    tasks = [task.shortened(fraction) for task in suite if task.name not in skipped]
    result |= ({"skipped": skipped} if skipped else {}) | ({"fraction": fraction} if fraction < 1 else {})
    finished, started = [], time.perf_counter()
    with progress_bar() as bar:
        work = bar.add_task("Playing", total=sum(task.work for task in tasks), note="")
        for task in tasks:
            bar.update(work, note=task.name)
            finished.append(run_task(agent, task, lambda count: bar.advance(work, count)))
            # Written after every task, so that a failing agent loses only the one in progress.
            result |= {
                "complete": len(finished) == len(tasks) and fraction == 1,
                "seconds": time.perf_counter() - started,
                "tasks": finished,
            }
            write_whole(out, json_text(result))


def _print(result: Entry, out: Path, json: bool) -> None:
    agent, tasks = result["agent"], result["tasks"]
    if json:
        print(json_text(result))
        return
    print_table(
        f"{result['agent_version']} on {'' if result['complete'] else 'part of '}{result['suite']}, "
        "with 95% intervals",
        ["Task", "Against", "Deals", "Margin", "Wins %"],
        [[each["task"], each["against"], *_figures(each)] for each in tasks],
        text_columns=2,
    )
    for name, cause in result.get("skipped", {}).items():
        say(f"{name} was left out: {cause}.")
    print_slips(agent, sum(each["retries"] for each in tasks), sum(each["fallbacks"] for each in tasks))
    say(f"Result: {out}")


def _figures(task: Entry) -> list[str]:
    if "exploitability" in task:
        return ["all", f"{task['margin']:+.4f}", ""]
    margin = signed(task["margin"], task["margin_ci95"])
    return [task["deals"], margin, percent(task["win_rate"], task["win_rate_ci95"])]


def main(arguments: Sequence[str]) -> None:
    parse(benchmark, "benchmark", arguments)
