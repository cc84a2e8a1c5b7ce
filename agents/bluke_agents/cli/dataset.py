"""`bluke dataset`."""

from collections.abc import Sequence
from pathlib import Path

from bluke_agents.cli.display import say
from bluke_agents.cli.parsing import parse
from bluke_env import read_records
from bluke_env.record.arrays import write_dataset


def dataset(
    records: list[Path],
    /,
    out: Path,
    format: str = "npy",
    encoder: str = "compact",
    reward: str = "points",
    canonical_suits: bool = False,
) -> None:
    """Turn records into a dataset for offline RL.

    Args:
        records: JSON Lines files of matches.
        out: The folder to make.
        format: npy, for arrays with a row for each move, or minari, for an episode for each seat's match.
        encoder: compact, history, planes, cards, slots or slots-v0.
        reward: What is paid: points, margin or win.
        canonical_suits: Relabel suits, trump first.
    """
    matches = (record for path in records for record in read_records(path))
    written = write_dataset(
        matches, out, format.lower(), encoder=encoder, reward=reward, canonical_suits=canonical_suits
    )
    say(f"Wrote {written['moves']:,} moves of {written['matches']:,} matches to {out}")


def main(arguments: Sequence[str]) -> None:
    parse(dataset, "dataset", arguments)
