"""One match, with every input checked."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.lib import recfunctions

from bluke_env.engine.actions import NUM_ACTIONS
from bluke_env.engine.batch import copy_views
from bluke_env.engine.cards import NO_CARD
from bluke_env.engine.hidden import EVEN_ODDS, new_deal_counts
from bluke_env.engine.memory import copied
from bluke_env.engine.single import (
    HAND_ENDED,
    NOBODY,
    REFUSED,
    apply_within_hand,
    deal_again,
    leave_hand,
    next_seat,
    redeal_unseen,
    show_opening_draw,
    start,
    try_action,
)
from bluke_env.engine.state import HAND_OVER, ONLY_ROW, TABLE, TableArray
from bluke_env.errors import (
    BlukeError,
    IllegalActionError,
    as_integer,
    checked_integer,
    checked_seed,
    suggestion,
)
from bluke_env.rules import RULE_OPTIONS, Rules, blank_table
from bluke_env.text.notation import describe_actions
from bluke_env.view import Play, PlayerView, legal_actions_at, table_of, view_of

_MAX_DRAW_ROUNDS = 256  # even the smallest deck ties this often less than once in 10**100 draws
# The fields of a table that the score sheet needs, since reading each has a cost.
_LINE = TABLE[
    "hand_size dealer turned_card play_count hand_index scores bids tricks play_cards play_seats".split()  # noqa: SIM905
]


@dataclass(frozen=True, slots=True)
class HandResult:
    """One line of the score sheet, with the plays behind it. Sequences run by seat."""

    number: int
    hand_size: int
    dealer: int
    turned_card: int
    bids: tuple[int, ...]
    tricks_won: tuple[int, ...]
    points: tuple[int, ...]
    totals: tuple[int, ...]
    plays: tuple[Play, ...]


class Game:
    """A match of Bluke without the RL wrapping: `Game(num_players=3, seed=1)` or `Game(rules)`.

    `dealer` overrides the opening draw. Each of `decks` lists all card ids from the top for one hand;
    the seed shuffles the hands after those.
    """

    _unwritten: tuple[TableArray, ...] = ()  # finished hands that are not yet in `_sheet`
    _first_scores: tuple[int, ...] | None = None  # of a game that was taken up from a view

    def __init__(
        self,
        rules: Rules | None = None,
        *,
        seed: int | None = None,
        dealer: int | None = None,
        decks: Sequence[Sequence[int]] | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(rules, Rules | None):
            raise BlukeError(f"rules must be a Rules object, not {rules!r}")
        self.rules = rules_with(rules, options)
        self.seed = checked_seed(seed)
        self.decks = _checked_decks(decks, self.rules)
        self._actions: list[int] = []
        self._sheet: list[HandResult] = []
        self._tables = blank_table(self.rules)
        start(self._tables, np.uint64(self.seed))
        if dealer is not None:
            self._appoint_dealer(self._checked_seat(dealer, "dealer"))
        self.first_dealer = int(self._tables["dealer"][0])
        self._begin_hand()

    @classmethod
    def from_view(cls, view: PlayerView, seed: int | None = None) -> Self:
        """A game that this view could be of, with the unseen cards dealt uniformly at random.

        Its `actions` begin here and its `score_sheet` with this hand, so it cannot be saved as a record.
        """
        game, tables = object.__new__(cls), table_of(view)
        if tables["phase"][0] == HAND_OVER:
            leave_hand(tables)
        game.rules, game._tables = view.rules, tables
        game.decks, game._actions, game._sheet = (), [], []
        game.first_dealer = int(view.dealer - view.hand_index) % view.rules.num_players
        game._first_scores = tuple(map(int, view.scores))
        game._begin_hand()
        return game.resample(view.seat, seed)

    @property
    def to_act(self) -> int | None:
        """The seat whose turn it is; None once the match is over."""
        return self._to_act

    @property
    def is_over(self) -> bool:
        """Whether the last hand has been played."""
        return self._to_act is None

    @property
    def legal_actions(self) -> tuple[int, ...]:
        """Those of the seat to act, in rising order."""
        return legal_actions_at(self._tables)

    @property
    def actions(self) -> tuple[int, ...]:
        """Every action so far. With the rules, seed, first dealer and decks they repeat the match."""
        return tuple(self._actions)

    @property
    def scores(self) -> tuple[int, ...]:
        """Each seat's total over the finished hands."""
        sheet = self._written_sheet()
        return sheet[-1].totals if sheet else self._first_scores or (0,) * self.rules.num_players

    @property
    def score_sheet(self) -> tuple[HandResult, ...]:
        """A line for each finished hand."""
        return tuple(self._written_sheet())

    @property
    def winners(self) -> tuple[int, ...]:
        """The seats that share the win; none until the match is over."""
        best = max(self.scores)
        return tuple(seat for seat, score in enumerate(self.scores) if score == best and self.is_over)

    @property
    def opening_draw(self) -> tuple[dict[int, int], ...]:
        """The card that each seat drew, round by round. Only tied seats draw after the first."""
        shown = np.full((_MAX_DRAW_ROUNDS, self.rules.num_players), NO_CARD)
        show_opening_draw(copied(self._tables), shown)
        rounds = ({seat: card for seat, card in enumerate(row) if card != NO_CARD} for row in shown.tolist())
        return tuple(filter(None, rounds))

    def view(self, seat: int) -> PlayerView:
        """All that a seat may know."""
        return view_of(self._tables, self._checked_seat(seat), self.rules)

    def apply(self, action: int) -> HandResult | None:
        """Make the next move. Returns the hand's result if this was its last card."""
        return self._written_sheet()[-1] if make_move(self, action) else None

    def clone(self) -> Self:
        """An independent copy."""
        twin = object.__new__(type(self))
        twin.__dict__ |= self.__dict__
        twin._tables, twin._actions, twin._sheet = copied(self._tables), [*self._actions], [*self._sheet]
        return twin

    def __getstate__(self) -> dict[str, Any]:
        self._written_sheet()
        return self.__dict__

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from another release may hold tables that are laid out differently."""
        self.__dict__ |= state
        for name in state.keys() & {"_tables", "_finished_hand"}:
            if state[name].dtype is not TABLE:
                setattr(self, name, recfunctions.require_fields(state[name], TABLE))

    def __copy__(self) -> Self:
        return self.clone()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.clone()

    def resample(self, seat: int, seed: int | None = None) -> Self:
        """A copy that looks the same to `seat`, with all that it cannot see drawn uniformly afresh."""
        twin = self.clone()
        twin.seed, twin.decks = checked_seed(seed), ()
        redeal_unseen(
            twin._tables, self._checked_seat(seat), np.uint64(twin.seed), EVEN_ODDS, new_deal_counts()
        )
        return twin

    def _appoint_dealer(self, dealer: int) -> None:
        if self._tables["scorekeeper"][0] == dealer:
            self._tables["scorekeeper"] = self._tables["dealer"]
        self._tables["dealer"] = dealer
        deal_again(self._tables)

    def _begin_hand(self) -> None:
        if (hands_played := len(self._sheet) + len(self._unwritten)) < len(self.decks):
            deck = self.decks[hands_played]
            self._tables["deck"][0, : len(deck)] = deck
            deal_again(self._tables)
        seat = next_seat(self._tables)
        self._to_act: int | None = None if seat == NOBODY else seat

    def _finish_hand(self) -> None:
        self._finished_hand = copied(self._tables)
        self._unwritten += (self._finished_hand,)
        leave_hand(self._tables)
        self._begin_hand()

    def _written_sheet(self) -> list[HandResult]:
        """A line is written when it is first read, since most training never reads one."""
        unwritten, self._unwritten = self._unwritten, ()
        for tables in unwritten:
            self._sheet.append(_result_of(tables, self.scores))
        return self._sheet

    def _checked_seat(self, seat: Any, name: str = "seat") -> int:
        return checked_integer(name, seat, 0, self.rules.num_players - 1)


def make_move(game: Game, action: Any) -> bool:
    """`game.apply`, but it only says whether the hand ended."""
    number = action if type(action) is int else as_integer(action)
    if (
        number is None
        or not 0 <= number < NUM_ACTIONS
        or (outcome := try_action(game._tables, number)) == REFUSED
    ):
        raise illegal_action(next_seat(game._tables), action, game.legal_actions)
    game._actions.append(number)
    if outcome == HAND_ENDED:
        game._finish_hand()
        return True
    game._to_act = outcome
    return False


def make_moves(game: Game, actions: Sequence[int]) -> None:
    """`make_move` for each of many action ids, with one call of the engine for each hand."""
    left = np.frombuffer(bytes(actions), np.uint8)
    while len(left):
        made = apply_within_hand(game._tables, left)
        game._actions += left[:made].tobytes()
        make_move(game, int(left[made]))
        left = left[made + 1 :]


def is_whole(game: Game) -> bool:
    """Whether it was played from its first move."""
    return game._first_scores is None


def tables_of(game: Game) -> TableArray:
    """The game's own array of one table, for the compiled code of this package to read."""
    return game._tables


def copy_table(game: Game) -> TableArray:
    """An array of one table, hidden cards and all."""
    return copied(game._tables)


def concealed_table(game: Game) -> TableArray:
    """The same with only what the seat to act may know, as compiled agents take it."""
    views = np.empty(1, TABLE)
    copy_views(game._tables, ONLY_ROW, views)
    return views


def finished_hand_of(game: Game) -> TableArray:
    """That array as it stood when the latest hand ended."""
    return game._finished_hand


def rules_with(rules: Rules | None, options: dict[str, Any]) -> Rules:
    """`rules`, or the standard ones, changed by keyword options."""
    for name in options:
        if name not in RULE_OPTIONS:
            raise BlukeError(f"unknown option {name!r}{suggestion(name, RULE_OPTIONS)}")
    if rules is None:
        return Rules(**options)
    return replace(rules, **options) if options else rules


def illegal_action(
    seat: int | None, action: Any, legal: Sequence[int], where: str = ""
) -> IllegalActionError:
    number = as_integer(action)
    named = f"{action!r}, which is not an integer" if number is None else describe_actions([number])
    if not legal:
        return IllegalActionError(f"{where}the match is over, so no seat can take action {named}")
    return IllegalActionError(
        f"{where}seat {seat} (player_{seat}) cannot take action {named}; "
        f"legal actions: {describe_actions(legal)}"
    )


def _result_of(finished_hand: TableArray, before: tuple[int, ...]) -> HandResult:
    line: Any = finished_hand.view(_LINE).item()
    size, dealer, turned, plays, index, scores, bids, tricks, cards, seats = line
    players = len(before)
    totals = tuple(scores.tolist()[:players])
    return HandResult(
        number=index + 1,
        hand_size=size,
        dealer=dealer,
        turned_card=turned,
        bids=tuple(bids.tolist()[:players]),
        tricks_won=tuple(tricks.tolist()[:players]),
        points=tuple(map(operator.sub, totals, before)),
        totals=totals,
        plays=tuple(zip(seats.tobytes()[:plays], cards.tobytes(), strict=False)),
    )


def _checked_decks(decks: Any, rules: Rules) -> tuple[tuple[int, ...], ...]:
    if decks is None:
        return ()
    try:
        checked: Any = tuple(tuple(map(as_integer, deck)) for deck in decks)
    except TypeError:
        raise BlukeError("decks must be a list of decks, each a list of card ids from the top") from None
    if len(checked) > len(rules.hand_sizes):
        raise BlukeError(f"decks lists {len(checked)} decks for a match of {len(rules.hand_sizes)} hands")
    cards = set(rules.deck)
    for index, deck in enumerate(checked):
        if missing := sorted(cards - set(deck)):
            raise BlukeError(
                f"decks[{index}] must list every card once, but lacks {describe_actions(missing)}"
            )
        if len(deck) != len(cards):
            raise BlukeError(f"decks[{index}] must list the {len(cards)} cards once each, not {len(deck)}")
    return checked
