"""Tables and progress bars. Names come from users, so nothing is read as markup."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table

from bluke_agents.arena.evaluation import Evaluation


def console(stderr: bool = False) -> Console:
    plain = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not plain.is_terminal:
        plain.width = 200
    return plain


def progress_bar(disable: bool = False) -> Progress:
    """A bar on standard error. Each task needs a `note` field."""
    errors = console(stderr=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=errors,
        transient=True,
        refresh_per_second=2,
        disable=disable or not errors.is_terminal,
    )


def print_table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: int = 1
) -> None:
    columns = (
        Column(name, justify="left" if index < text_columns else "right", overflow="fold")
        for index, name in enumerate(header)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*map(str, row))
    print(title, flush=True)
    console().print(table)


def json_text(content: Any) -> str:
    return json.dumps(content, indent=2, allow_nan=False)


def signed(value: float, interval: Sequence[float]) -> str:
    return f"{value:+.1f} [{interval[0]:+.1f}, {interval[1]:+.1f}]"


def percent(value: float, interval: Sequence[float]) -> str:
    return f"{100 * value:.1f} [{100 * interval[0]:.1f}, {100 * interval[1]:.1f}]"


def print_evaluations(title: str, evaluations: Sequence[Evaluation]) -> None:
    rows = (
        (
            each.against_version or each.against,
            each.players,
            signed(each.margin, each.margin_ci95),
            percent(each.win_rate, each.win_rate_ci95),
            percent(each.bids_made, each.bids_made_ci95),
        )
        for each in evaluations
    )
    heading = f"{title}: {evaluations[0].deals:,} deal sets, with 95% intervals"
    print_table(heading, ["Against", "Players", "Margin", "Wins %", "Bids made %"], rows)
    for each in evaluations:
        print_slips(each.agent, each.retries, each.fallbacks)
        print_slips(each.against, each.against_retries, each.against_fallbacks)


def print_slips(agent: str, retries: int, fallbacks: int) -> None:
    if retries or fallbacks:
        print(f"Retries of {agent}: {retries:,}. Fallback moves: {fallbacks:,}.")
