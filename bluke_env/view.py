"""What one seat knows, as plain Python values."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from bluke_env.engine.bits import members
from bluke_env.engine.cards import NO_CARD, NO_SUIT
from bluke_env.engine.single import legal, replay_public_moves
from bluke_env.engine.state import HAND_OVER, NO_BID, TableArray
from bluke_env.rules import Rules, blank_table, rules_of

Phase = Literal["cut", "bid", "play", "over"]
Play = tuple[int, int]  # seat, card

_PHASES: tuple[Phase, ...] = ("cut", "bid", "play", "over", "over")


@dataclass(frozen=True, slots=True)
class PlayerView:
    """All that a seat may know and nothing else, in plain ids. Sequences run by absolute seat."""

    seat: int
    rules: Rules
    phase: Phase
    to_act: int | None
    hand_index: int
    hand_size: int
    dealer: int
    scorekeeper: int
    hand: tuple[int, ...]
    turned_card: int | None
    trump: int | None
    bids: tuple[int | None, ...]
    tricks_won: tuple[int, ...]
    plays: tuple[Play, ...]
    led_suit: int | None
    scores: tuple[int, ...]
    legal_actions: tuple[int, ...]

    @property
    def trick(self) -> tuple[Play, ...]:
        """The plays of the unfinished trick."""
        return self.plays[sum(self.tricks_won) * self.rules.num_players :]

    @property
    def last_trick(self) -> tuple[Play, ...]:
        """The plays of this hand's latest finished trick."""
        end = sum(self.tricks_won) * self.rules.num_players
        return self.plays[max(end - self.rules.num_players, 0) : end]


def legal_actions_at(tables: TableArray) -> tuple[int, ...]:
    """The actions open to the seat to act at the first of `tables`."""
    first, choices = legal(tables)
    return members(choices << first)


def fields_of(tables: TableArray) -> dict[str, Any]:
    """The first table's fields, as Python numbers and as arrays."""
    assert tables.dtype.names is not None
    return dict(zip(tables.dtype.names, tables.item(0), strict=True))


def plays_in(table: dict[str, Any]) -> tuple[Play, ...]:
    plays = table["play_count"]
    return tuple(zip(table["play_seats"].tobytes()[:plays], table["play_cards"].tobytes(), strict=False))


def view_of(tables: TableArray, seat: int, rules: Rules | None = None) -> PlayerView:
    """What `seat` knows at the first of `tables`. Passing the table's `rules` saves reading them."""
    table = fields_of(tables)
    players = table["players"]
    to_act = table["seat"] if table["phase"] < HAND_OVER else None
    return PlayerView(
        seat=seat,
        rules=rules or rules_of(table),
        phase=_PHASES[table["phase"]],
        to_act=to_act,
        hand_index=table["hand_index"],
        hand_size=table["hand_size"],
        dealer=table["dealer"],
        scorekeeper=table["scorekeeper"],
        hand=members(int(table["hands"][seat])),
        turned_card=_unless(NO_CARD, table["turned_card"]),
        trump=_unless(NO_SUIT, table["trump"]),
        bids=tuple(_unless(NO_BID, bid) for bid in table["bids"][:players].tolist()),
        tricks_won=tuple(table["tricks"][:players].tolist()),
        plays=plays_in(table),
        led_suit=_unless(NO_SUIT, table["led_suit"]),
        scores=tuple(table["scores"][:players].tolist()),
        legal_actions=legal_actions_at(tables) if seat == to_act else (),
    )


def table_of(view: PlayerView) -> TableArray:
    """An array of one table that holds what the view holds, for compiled code to read."""
    tables = blank_table(view.rules)
    tables["hand_index"] = view.hand_index
    tables["dealer"] = view.dealer
    tables["scorekeeper"] = view.scorekeeper
    replay_public_moves(
        tables,
        NO_CARD if view.turned_card is None else view.turned_card,
        np.array([bid or NO_BID for bid in view.bids], np.int64),
        np.array([card for _, card in view.plays], np.int64),
    )
    tables["hands"][0, view.seat] = sum(1 << card for card in view.hand)
    tables["scores"][0, : len(view.scores)] = view.scores
    return tables


def _unless(absent: int, value: int) -> int | None:
    return None if value == absent else value
