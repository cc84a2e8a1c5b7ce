"""`bluke speed`."""

import os
import platform
from collections.abc import Sequence
from dataclasses import asdict
from typing import Literal

from bluke_agents.cli.display import json_text, print_table, progress_bar
from bluke_agents.cli.parsing import parse
from bluke_agents.speed.learning import learning_figures
from bluke_agents.speed.moves import move_figures
from bluke_agents.speed.opponents import opponent_figures
from bluke_agents.speed.scaling import scaling_figures, startup_figures
from bluke_agents.speed.stepping import stepping_figures
from bluke_agents.speed.timing import Figure
from bluke_env import BlukeError

SPEED_FORMAT = 1

Part = Literal["stepping", "startup", "scaling", "opponents", "moves", "learning"]

_PARTS = {
    "stepping": stepping_figures,
    "startup": startup_figures,
    "scaling": scaling_figures,
    "opponents": opponent_figures,
    "moves": move_figures,
    "learning": learning_figures,
}


def speed(parts: tuple[Part, ...] = (), seconds: float = 2.0, json: bool = False) -> None:
    """Measure Bluke beside its peers, in one run. All parts take about nine minutes.

    Args:
        parts: Measure only these.
        seconds: For each rate; training rates take longer.
        json: Print one JSON object in place of the table.
    """
    if not 0 < seconds <= 600:
        raise BlukeError(f"seconds must be above 0 and at most 600, not {seconds}")
    figures: list[Figure] = []
    try:
        with progress_bar() as bar:
            task = bar.add_task("Measuring", total=len(parts or _PARTS), note="")
            for part in parts or _PARTS:
                bar.update(task, note=part)
                for figure in _PARTS[part](seconds):
                    figures.append(figure)
                bar.advance(task)
    finally:
        if figures:
            _print(figures, json)


def _print(figures: list[Figure], json: bool) -> None:
    machine = f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    if json:
        entries = [asdict(figure) | {"ratio": figure.ratio} for figure in figures]
        print(json_text({"format_version": SPEED_FORMAT, "machine": machine, "figures": entries}))
        return
    print_table(machine, ["Path", "Peer", "Bluke", "Peer's", "Ratio"], map(_row, figures), text_columns=2)
    for note in dict.fromkeys(figure.note for figure in figures if figure.note):
        print(note)


def _row(figure: Figure) -> list[str]:
    peer = [_number(figure.peer_value), f"{figure.ratio:.2f}×"] if figure.peer_value else ["", ""]
    return [figure.name, figure.peer, f"{_number(figure.value)} {figure.unit}", *peer]


def _number(value: float) -> str:
    if value >= 1e6:
        return f"{value / 1e6:.2f}M"
    return f"{value / 1e3:.1f}k" if value >= 1e4 else f"{value:,.{value < 100:d}f}"


def main(arguments: Sequence[str]) -> None:
    parse(speed, "speed", arguments)
