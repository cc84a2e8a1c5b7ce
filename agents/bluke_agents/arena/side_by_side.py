"""Stored benchmark results, as one table with a column for each."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from bluke_agents.arena.benchmark import RESULT_FORMAT, SUITES, Task
from bluke_env import BlukeError
from bluke_env.errors import checked_choice, checked_integer, shown
from bluke_env.files import open_text

MAX_RESULTS = 64
MAX_RESULT_CHARACTERS = 1_000_000


class _Score(BaseModel, allow_inf_nan=False):
    task: str
    deals: int
    margin: float
    margin_ci95: tuple[float, float]


class _Result(BaseModel):
    suite: str
    agent: str
    agent_version: str | None = None
    tasks: list[_Score]


def side_by_side(paths: Sequence[Path]) -> tuple[list[list[str]], str]:
    """The rows, with the header first, and a caption."""
    checked_integer("the number of results", len(paths), 1, MAX_RESULTS)
    results = [_read(path) for path in paths]
    suite = results[0].suite
    for path, result in zip(paths, results, strict=True):
        if result.suite != suite:
            raise BlukeError(f"{paths[0]} is of {suite} and {path} of {result.suite}, whose tasks differ")

    names = [result.agent_version or result.agent for result in results]
    uses = Counter(names)
    header = [
        name if uses[name] == 1 else f"{name} ({path})" for name, path in zip(names, paths, strict=True)
    ]
    rows = [[task.name, *(_cell(result, task) for result in results)] for task in SUITES[suite]]

    caption = f"Margins on {suite}, ± half the 95% interval over deal sets."
    cells = [cell for row in rows for cell in row]
    if any(cell.endswith("†") for cell in cells):
        caption += " † marks a figure from only the first of the task's deal sets."
    if "n/a" in cells:
        caption += " n/a marks a task that was not taken."
    return [["Task", *header], *rows], caption


def _cell(result: _Result, task: Task) -> str:
    score = next((each for each in result.tasks if each.task == task.name), None)
    if score is None:
        return "n/a"
    low, high = score.margin_ci95
    text = f"{score.margin:+z.3f}" if task.is_exact else f"{score.margin:+z.1f} ± {(high - low) / 2:.1f}"
    return text.replace("-", "−") + "†" * (score.deals < task.deals)


def _read(path: Path) -> _Result:
    with open_text(path) as file:
        text = file.read(MAX_RESULT_CHARACTERS + 1)
    try:
        if len(text) > MAX_RESULT_CHARACTERS:
            raise BlukeError(f"it has more than {MAX_RESULT_CHARACTERS:,} characters")
        content = json.loads(text)
        if not isinstance(content, dict) or "suite" not in content:
            raise BlukeError("it names no suite")
        if (version := content.get("format_version")) != RESULT_FORMAT:
            raise BlukeError(
                f"its format_version is {shown(version)}, but this release reads {RESULT_FORMAT}"
            )
        checked_choice("its suite", content["suite"], SUITES)
        return _Result.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].lower()}"
    except (ValueError, RecursionError) as error:
        cause = str(error)
    raise BlukeError(f"cannot read {path} as a benchmark result: {cause}")
