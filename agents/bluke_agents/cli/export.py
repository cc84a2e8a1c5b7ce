"""`bluke export`."""

from collections.abc import Sequence
from pathlib import Path

import bluke_agents
from bluke_agents.cli.display import say, shell_word
from bluke_agents.cli.parsing import parse


def export(agent: str, /, out: Path) -> None:
    """Write a trained network as one ONNX file, which plays without its source.

    Args:
        agent: ppo, a run folder or a weights file, with any settings, as in runs/mine:network=nets:body.
        out: The file to write, whose name ends in .onnx.
    """
    say(f"Wrote {bluke_agents.export(agent, out)}. It is an agent spec: bluke evaluate {shell_word(out)}")


def main(arguments: Sequence[str]) -> None:
    parse(export, "export", arguments)
