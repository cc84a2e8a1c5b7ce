"""`bluke benchmark`."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bluke_agents.arena.benchmark import OPPONENT, SUITE, TASKS, provenance, run_task
from bluke_agents.cli.display import json_text, percent, print_slips, print_table, progress_bar, say, signed
from bluke_agents.cli.parsing import parse
from bluke_agents.specs import files_of
from bluke_env.files import check_writable, write_whole


def benchmark(agent: str, /, out: Path | None = None, json: bool = False) -> None:
    """Run the suite: a small game, one hand and a full match for each player count, on fixed deals.

    Args:
        agent: An agent spec.
        out: The JSON result. By default benchmark-DATE-TIME.json in the current folder.
        json: Print the result too, in place of the table.
    """
    out = out or Path(f"benchmark-{time.strftime('%Y%m%d-%H%M%S')}.json")
    check_writable(out, inputs=files_of(agent))
    result = provenance(agent)
    try:
        _run_tasks(agent, result, out)
    finally:
        if "tasks" in result:
            _print(result, out, json)


def _run_tasks(agent: str, result: dict[str, Any], out: Path) -> None:
    tasks, started = [], time.perf_counter()
    with progress_bar() as bar:
        moves = bar.add_task(
            "Playing", total=sum(task.deals * task.rules.num_moves for task in TASKS), note=""
        )
        for task in TASKS:
            bar.update(moves, note=task.name)
            tasks.append(run_task(agent, task, lambda count: bar.advance(moves, count)))
            # Written after every task, so that a failing agent loses only the one in progress.
            result |= {
                "complete": len(tasks) == len(TASKS),
                "seconds": time.perf_counter() - started,
                "tasks": tasks,
            }
            write_whole(out, json_text(result))


def _print(result: dict[str, Any], out: Path, json: bool) -> None:
    agent, tasks = result["agent"], result["tasks"]
    if json:
        print(json_text(result))
        return
    rows = [
        [
            each["task"],
            each["deals"],
            signed(each["margin"], each["margin_ci95"]),
            percent(each["win_rate"], each["win_rate_ci95"]),
        ]
        for each in tasks
    ]
    print_table(
        f"{result['agent_version']} on {SUITE}, against {OPPONENT}, with 95% intervals",
        ["Task", "Deals", "Margin", "Wins %"],
        rows,
    )
    print_slips(agent, sum(each["retries"] for each in tasks), sum(each["fallbacks"] for each in tasks))
    say(f"Result: {out}")


def main(arguments: Sequence[str]) -> None:
    parse(benchmark, "benchmark", arguments)
