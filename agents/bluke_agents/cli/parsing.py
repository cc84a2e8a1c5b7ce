"""Flags that several commands share, and the parser settings that all do."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, TypeVar

import tyro

from bluke_env import Rules
from bluke_env.rules import STANDARD_HAND_SIZES, BlukeLead, SetPenalty

Result = TypeVar("Result")


@dataclass(frozen=True)
class RuleOptions:
    hand_sizes: Annotated[
        tuple[int, ...], tyro.conf.arg(help_behavior_hint="(default: 13 down to 1 and back)")
    ] = STANDARD_HAND_SIZES
    """The hands of a match."""
    set_penalty: SetPenalty = "bid"
    """A set loses 10 for each trick bid, or for each trick short."""
    bluke_lead: BlukeLead = "free"
    """After a led Bluke any card may be played, or trump must be followed."""
    cut: bool = False
    """Ask the dealer's left to cut or tap."""
    ranks_per_suit: int = 13
    """Fewer keeps only the top ranks."""

    def for_players(self, players: int) -> Rules:
        return Rules(num_players=players, **asdict(self))


RuleFlags = Annotated[RuleOptions, tyro.conf.OmitArgPrefixes]
STANDARD_RULES = RuleOptions()


def parse(function: Callable[..., Result], command: str, arguments: Sequence[str]) -> Result:
    """Call `function` with its parameters taken from the command line."""
    return tyro.cli(function, prog=f"bluke {command}", args=arguments)
