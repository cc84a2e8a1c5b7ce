"""The options that change the game itself."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np

from bluke_env.engine.bits import members
from bluke_env.engine.cards import NUM_RANKS, deck_cards
from bluke_env.engine.state import MAX_HAND_SIZE, MAX_HANDS, MAX_PLAYERS, TABLE, Table, TableArray
from bluke_env.errors import BlukeError, checked_choice, checked_flag, checked_integer

STANDARD_HAND_SIZES = (*range(13, 1, -1), *range(1, 14))

SetPenalty = Literal["bid", "shortfall"]
BlukeLead = Literal["free", "trump"]


@dataclass(frozen=True)
class Rules:
    """A checked set of rule options. `hand_sizes` may be any sequence, and is kept as a tuple."""

    num_players: int = 4
    hand_sizes: Sequence[int] = STANDARD_HAND_SIZES
    set_penalty: SetPenalty = "bid"
    bluke_lead: BlukeLead = "free"
    cut: bool = False
    ranks_per_suit: int = NUM_RANKS

    def __post_init__(self) -> None:
        checked = {
            "num_players": checked_integer("num_players", self.num_players, 2, MAX_PLAYERS),
            "hand_sizes": _checked_hand_sizes(self.hand_sizes),
            "set_penalty": checked_choice("set_penalty", self.set_penalty, get_args(SetPenalty)),
            "bluke_lead": checked_choice("bluke_lead", self.bluke_lead, get_args(BlukeLead)),
            "cut": checked_flag("cut", self.cut),
            "ranks_per_suit": checked_integer("ranks_per_suit", self.ranks_per_suit, 1, NUM_RANKS),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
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


def _checked_hand_sizes(sizes: Any) -> tuple[int, ...]:
    if sizes is None:
        return STANDARD_HAND_SIZES
    if not (isinstance(sizes, list | tuple | range) or (isinstance(sizes, np.ndarray) and sizes.ndim == 1)):
        raise BlukeError(f"hand_sizes must be a list of sizes, such as [7], not {sizes!r}")
    if not 1 <= len(sizes[: MAX_HANDS + 1]) <= MAX_HANDS:
        raise BlukeError(f"hand_sizes must list 1 to {MAX_HANDS} hands")
    return tuple(checked_integer("each of hand_sizes", size, 1, MAX_HAND_SIZE) for size in sizes)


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
        int(table["full_deck"]).bit_count() // 4,
    )


_cached_rules = functools.lru_cache(maxsize=256)(Rules)
