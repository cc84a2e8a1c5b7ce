"""`bluke dataset`."""

from collections.abc import Sequence
from pathlib import Path

from bluke_agents.cli.parsing import parse
from bluke_env import read_records
from bluke_env.telling import write_dataset


def dataset(
    records: list[Path],
    /,
    out: Path,
    encoder: str = "compact",
    reward: str = "points",
    canonical_suits: bool = False,
) -> None:
    """Turn records into .npy arrays with a row for each move: observation, mask, action, seat, return.

    Args:
        records: JSON Lines files of matches.
        out: The folder to make.
        encoder: compact, history or planes.
        reward: What the returns add up: points, margin or win.
        canonical_suits: Relabel suits, trump first.
    """
    games = (record.game for path in records for record in read_records(path))
    written = write_dataset(games, out, encoder=encoder, reward=reward, canonical_suits=canonical_suits)
    print(f"Wrote {written['moves']:,} moves of {written['matches']:,} matches to {out}")


def main(arguments: Sequence[str]) -> None:
    parse(dataset, "dataset", arguments)
