"""What one seat knows, as plain Python values."""

import operator
from array import array
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bluke_env.engine.bits import members
from bluke_env.engine.cards import NO_CARD, NO_SUIT
from bluke_env.engine.rebuild import FAULTS, consequences, rebuild
from bluke_env.engine.single import legal
from bluke_env.engine.state import CUTTING, HAND_OVER, NO_BID, TABLE, Array, TableArray
from bluke_env.errors import BlukeError
from bluke_env.rules import Rules, blank_table, rules_of

Phase = Literal["cut", "bid", "play", "over"]
Play = tuple[int, int]  # seat, card

_PHASES: tuple[Phase, ...] = ("cut", "bid", "play", "over", "over")
_FIELDS = TABLE.names or ()


@dataclass(frozen=True, slots=True)
class PlayerView:
    """All that a seat may know and nothing else, in plain ids. Sequences run by absolute seat.

    `hand_index` counts from 0. `hand` and `legal_actions` ascend, and a waiting seat has no legal actions.
    `plays` holds this hand's `(seat, card)` pairs. A bid is `None` until it is made, `turned_card` until the
    cut, and `trump` also for a turned Bluke.
    """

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


def view_of(tables: TableArray, seat: int, rules: Rules | None = None) -> PlayerView:
    """What `seat` knows at the first of `tables`. Passing the table's `rules` saves reading them."""
    table = dict(zip(_FIELDS, tables.item(0), strict=True))
    players, plays = table["players"], table["play_count"]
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
        plays=tuple(zip(table["play_seats"].tobytes()[:plays], table["play_cards"].tobytes(), strict=False)),
        led_suit=_unless(NO_SUIT, table["led_suit"]),
        scores=tuple(table["scores"][:players].tolist()),
        legal_actions=legal_actions_at(tables) if seat == to_act else (),
    )


def table_of(view: PlayerView) -> TableArray:
    """An array of one table that holds what the view holds. Compiled code trusts it, so all is checked."""
    if not isinstance(view, PlayerView):
        raise BlukeError(
            "a PlayerView is needed, as game.view(seat) or env.unwrapped.view(agent) gives, "
            f"not {type(view).__name__}"
        )
    if not isinstance(view.rules, Rules):
        raise _impossible(f"rules must be a Rules object, not {type(view.rules).__name__}")
    tables = blank_table(view.rules)
    try:
        fault = FAULTS[rebuild(tables, _numbers_in(view))] or _contradiction(view, tables)
    except (TypeError, ValueError, OverflowError):
        fault = (
            "its fields must hold ids and counts, with a bid and a score for each seat "
            "and (seat, card) for each play"
        )
    if fault:
        raise _impossible(fault)
    return tables


def checked_view(view: PlayerView) -> PlayerView:
    """The same view in plain ints and tuples, if it can be."""
    return view_of(table_of(view), operator.index(view.seat), view.rules)


def _numbers_in(view: PlayerView) -> Array:
    """As `rebuild` takes them. Unlike NumPy, `array` refuses all that is not an integer."""
    if not len(view.bids) == len(view.scores) == view.rules.num_players:
        raise ValueError
    seats, cards = zip(*view.plays, strict=True) if len(view.plays) else ((), ())
    turned = NO_CARD if view.turned_card is None else view.turned_card
    bids = [NO_BID if bid is None else bid or -1 for bid in view.bids]  # 0 must not pass for no bid
    head = view.seat, view.hand_index, view.dealer, view.scorekeeper, turned, len(seats)
    return np.frombuffer(array("q", [*head, *bids, *view.scores, *seats, *cards, *view.hand]), np.int64)


def _contradiction(view: PlayerView, tables: TableArray) -> str:
    """What is wrong with the first field that does not follow from the moves, if any."""
    phase, seat, hand_size, trump, led_suit, first, choices, *tricks = consequences(tables)
    to_act = seat if phase < HAND_OVER else None
    legal_actions = members(choices << first) if view.seat == to_act else ()
    for name, given, implied in (
        ("hand_size", view.hand_size, hand_size),
        ("phase", view.phase, _PHASES[phase]),
        ("turned_card", view.turned_card, None if phase == CUTTING else view.turned_card),
        ("trump", view.trump, _unless(NO_SUIT, trump)),
        ("to_act", view.to_act, to_act),
        ("tricks_won", tuple(view.tricks_won), tuple(tricks[: view.rules.num_players])),
        ("led_suit", view.led_suit, _unless(NO_SUIT, led_suit)),
        ("legal_actions", tuple(sorted(view.legal_actions)), legal_actions),
    ):
        if given != implied:
            return f"by its other fields, {name} must be {implied!r}"
    return ""


def _impossible(cause: str) -> BlukeError:
    return BlukeError(f"no game gives this view: {cause}")


def _unless(absent: int, value: int) -> int | None:
    return None if value == absent else value
