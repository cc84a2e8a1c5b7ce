"""`bluke replay`."""

from collections.abc import Sequence
from pathlib import Path

from bluke_agents.cli.parsing import parse
from bluke_env import read_records
from bluke_env.render import printable
from bluke_env.text.match import match_text


def replay(record: Path, /, sheet: bool = False) -> None:
    """Check a record by replaying it, and print each match with its score sheet.

    Args:
        record: A JSON Lines file of one or more matches.
        sheet: Print only the score sheets.
    """
    for number, each in enumerate(read_records(record), start=1):
        print(printable(f"Match {number}\n\n{match_text(each.game, each.players, with_hands=not sheet)}\n"))


def main(arguments: Sequence[str]) -> None:
    parse(replay, "replay", arguments)
