"""The options that change the game itself."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, get_args

import numpy as np

from bluke_env.engine.bits import members
from bluke_env.engine.cards import NUM_RANKS, NUM_SUITS, deck_cards
from bluke_env.engine.state import MAX_HAND_SIZE, MAX_HANDS, MAX_PLAYERS, TABLE, Table, TableArray
from bluke_env.errors import BlukeError, checked_choice, checked_flag, checked_integer

STANDARD_HAND_SIZES = (*range(13, 1, -1), *range(1, 14))

SetPenalty = Literal["bid", "shortfall"]
BlukeLead = Literal["free", "trump"]


def _checked_hand_sizes(name: str, sizes: Any) -> tuple[int, ...]:
    if sizes is None:
        return STANDARD_HAND_SIZES
    if not (isinstance(sizes, list | tuple | range) or (isinstance(sizes, np.ndarray) and sizes.ndim == 1)):
        raise BlukeError(f"{name} must be a list of sizes, such as [7], not {sizes!r}")
    if not 1 <= len(sizes[: MAX_HANDS + 1]) <= MAX_HANDS:
        raise BlukeError(f"{name} must list 1 to {MAX_HANDS} hands")
    return tuple(checked_integer(f"each of {name}", size, 1, MAX_HAND_SIZE) for size in sizes)


def _option(default: Any, doc: str, check: Callable[..., Any], *limits: Any) -> Any:
    return field(default=default, metadata={"doc": doc, "check": check, "limits": limits})


@dataclass(frozen=True)
class Rules:
    """A checked set of rule options. `hand_sizes` may be any sequence, and is kept as a tuple.

    These fields are the one list of the options: keywords, flags, settings and parameters derive from it.
    """

    num_players: int = _option(4, "2, 3 or 4.", checked_integer, 2, MAX_PLAYERS)
    hand_sizes: Sequence[int] = _option(STANDARD_HAND_SIZES, "The hands of a match.", _checked_hand_sizes)
    set_penalty: SetPenalty = _option(
        "bid",
        "A set loses 10 for each trick bid, or for each trick short.",
        checked_choice,
        get_args(SetPenalty),
    )
    bluke_lead: BlukeLead = _option(
        "free",
        "After a led Bluke any card may be played, or trump must be followed.",
        checked_choice,
        get_args(BlukeLead),
    )
    cut: bool = _option(False, "Ask the dealer's left to cut or tap.", checked_flag)
    ranks_per_suit: int = _option(NUM_RANKS, "Fewer keeps only the top ranks.", checked_integer, 1, NUM_RANKS)

    def __post_init__(self) -> None:
        for option in fields(self):
            check, limits = option.metadata["check"], option.metadata["limits"]
            object.__setattr__(self, option.name, check(option.name, getattr(self, option.name), *limits))
        spare = 2 if self.cut else 1
        if self.num_players * max(self.hand_sizes) + spare > len(self.deck):
            raise BlukeError(
                f"ranks_per_suit={self.ranks_per_suit} gives {len(self.deck)} cards, too few to deal "
                f"{max(self.hand_sizes)} each to {self.num_players} players and leave {spare} undealt; "
                "choose smaller hand_sizes"
            )

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    @property
    def deck(self) -> tuple[int, ...]:
        """The ids of the cards in use, ascending."""
        return members(deck_cards(self.ranks_per_suit))

    @property
    def num_moves(self) -> int:
        """The steps in a match, which play cannot change."""
        return sum(self.cut + self.num_players * (1 + size) for size in self.hand_sizes)


RULE_OPTIONS = tuple(option.name for option in fields(Rules))


def blank_table(rules: Rules) -> TableArray:
    """An array of one table that knows its rules and has dealt nothing."""
    return np.frombuffer(bytearray(_blank_table_bytes(rules)), TABLE)


@functools.lru_cache(maxsize=256)
def _blank_table_bytes(rules: Rules) -> bytes:
    table = np.zeros(1, TABLE)
    table["players"] = rules.num_players
    table["full_deck"] = deck_cards(rules.ranks_per_suit)
    table["num_hands"] = len(rules.hand_sizes)
    table["hand_sizes"][0, : len(rules.hand_sizes)] = rules.hand_sizes
    table["shortfall_penalty"] = rules.set_penalty == "shortfall"
    table["bluke_leads_trump"] = rules.bluke_lead == "trump"
    table["asks_for_cut"] = rules.cut
    return table.tobytes()


def rules_of(table: Table) -> Rules:
    """The inverse of `blank_table`."""
    return _cached_rules(
        int(table["players"]),
        tuple(table["hand_sizes"][: table["num_hands"]].tolist()),
        "shortfall" if table["shortfall_penalty"] else "bid",
        "trump" if table["bluke_leads_trump"] else "free",
        bool(table["asks_for_cut"]),
        int(table["full_deck"]).bit_count() // NUM_SUITS,
    )


_cached_rules = functools.lru_cache(maxsize=256)(Rules)
