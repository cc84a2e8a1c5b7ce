"""Players seated at one table or at many."""

import weakref
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

import numpy as np

from bluke_agents.interrupts import Interrupts
from bluke_agents.players.base import Player
from bluke_agents.players.memory import AtTables, SeatStates
from bluke_agents.players.specs import AgentSpec, make_player
from bluke_env import BatchEnv, BlukeError, Game
from bluke_env.encoders.suits import relabel_actions
from bluke_env.engine.actions import NUM_ACTIONS
from bluke_env.engine.jit import compiled
from bluke_env.engine.state import HAND_OVER, MAX_PLAYERS, Array, TableArray
from bluke_env.engine.stepping import make_moves
from bluke_env.envs.tables import concealed
from bluke_env.game import concealed_table

LEARNER = -1  # a seat that the caller moves itself
NO_MOVE = -1

_NO_LOG = np.zeros((0, 0), np.int8)
_SPECS_KEPT = 64


def expect_seats(lineup: Sequence[Player], tables: int = 1, reuse_copies: bool = False) -> None:
    """Tell the player of each seat how many its agent fills, which it may do under several names."""
    for player in dict.fromkeys(lineup):
        player.expect(tables * sum(other.agent is player.agent for other in lineup), reuse_copies)


class MatchSeats:
    """Who acts for each seat of one match."""

    def __init__(self) -> None:
        self._occupants: dict[tuple[Player, int], Player] = {}

    def occupant(self, player: Player, seat: int) -> Player:
        if (player, seat) not in self._occupants:
            self._occupants[player, seat] = player.start(seat)
        return self._occupants[player, seat]

    def to_act(self, player: Player, game: Game) -> Player:
        if game.to_act is None:
            raise BlukeError("the match is over")
        return self.occupant(player, game.to_act)

    def move(self, player: Player, game: Game) -> int:
        return int(self.to_act(player, game).act_batch(concealed_table(game))[0])

    def clear(self) -> None:
        """End the match."""
        while self._occupants:
            (player, _), occupant = self._occupants.popitem()
            player.finish(occupant)


class Seating:
    """`occupants[row, seat]` is an index into `players`, or `LEARNER`. `check` may raise to stop the play."""

    def __init__(
        self,
        tables: int,
        players: Sequence[Player],
        check: Callable[[], None] = Interrupts.give_up_if_overdue,
    ) -> None:
        self.players, self._check = list(players), check
        self.occupants = np.full((tables, MAX_PLAYERS), LEARNER, np.int64)
        self._matches: dict[int, tuple[int, MatchSeats]] = {}  # by row, where a player remembers
        self.states: dict[Player | str, SeatStates] = {}  # of recurrent players, by any of their names
        self.state_names: dict[Player, str] = {}

    def turns(self, tables: TableArray, occupant: int, among: Array) -> Array:
        """Those of the rows `among` that wait for `occupant`."""
        rows = np.empty(len(among), np.int64)
        return rows[: _find_turns(tables, among, self.occupants, occupant, rows)]

    def ask(self, player: Player, positions: TableArray, rows: Array, matches: Array | None = None) -> Array:
        """The player's actions in the positions of `rows`. `matches[row]` tells a match from the next.

        Several turns at one table lie together, in their order.
        """
        actions = np.empty(len(rows), np.int64)
        for occupant, some in self._occupants(player, positions, rows, matches):
            actions[some] = occupant.act_batch(positions[some])
        return actions

    def policies(self, player: Player, positions: TableArray, rows: Array) -> Array:
        """Likewise `[position, action]`, where the turns at each row are all that there is of a match."""
        chances = np.empty((len(rows), NUM_ACTIONS))
        in_turn = player.remembers_in_objects
        for run in _runs(rows) if in_turn else [slice(None)]:
            for occupant, some in self._occupants(player, positions[run], rows[run], None):
                chances[run][some] = occupant.policy(positions[run][some])
                if in_turn and player.has_policy:
                    occupant.act_batch(positions[run][some])  # which is where it takes note of a turn
            self.clear()
        return chances

    def _occupants(
        self, player: Player, positions: TableArray, rows: Array, matches: Array | None
    ) -> Iterator[tuple[Player, Array | slice]]:
        """Whom to ask about which of the positions, in turn."""
        if player.is_recurrent:
            key = self.state_names.get(player, player)
            if key not in self.states:
                self.states[key] = SeatStates(player.first_state())
            for some in _rounds(rows):
                self._check()
                numbers = np.zeros_like(some) if matches is None else matches[rows[some]]
                yield player.recalling(AtTables(self.states[key], rows[some], numbers)), some
            return
        size = 1 if player.remembers else player.batch_size
        for start in range(0, len(rows), size):
            self._check()
            occupant = player
            if player.remembers:
                seats = self._seats(int(rows[start]), 0 if matches is None else int(matches[rows[start]]))
                occupant = seats.occupant(player, int(positions["seat"][start]))
            yield occupant, slice(start, start + size)

    def ask_in(self, player: Player, batch: BatchEnv, rows: Array) -> Array:
        """The same at some tables of a batch, in the batch's own ids."""
        positions = batch.concealed(rows)
        if not batch.canonical_suits:
            return self.ask(player, positions, rows, batch.matches_begun)
        actions = self.ask(player, positions.copy(), rows, batch.matches_begun)
        relabel_actions(positions, actions)
        return actions

    def moves_in(self, batch: BatchEnv, among: Array) -> tuple[Array, Array]:
        """Those of the rows `among` that wait for a player, and its action at each."""
        actions = np.full(batch.num_envs, NO_MOVE)
        for index, player in enumerate(self.players):
            if len(rows := self.turns(batch.records, index, among)):
                actions[rows] = self.ask_in(player, batch, rows)
        rows = np.flatnonzero(actions != NO_MOVE)
        return rows, actions[rows]

    def play_hand(
        self, tables: TableArray, among: Array, log: Array = _NO_LOG, leaving: Container[int] = ()
    ) -> None:
        """Play the rows `among` to the end of their hands, or to a turn of the occupants in `leaving`."""
        moved = True
        while moved:
            moved = False
            for index, player in enumerate(self.players):
                if index not in leaving and len(rows := self.turns(tables, index, among)):
                    make_moves(tables, rows, self.ask(player, concealed(tables, rows), rows), log)
                    moved = True

    def clear(self) -> None:
        """End every match."""
        self.states.clear()
        while self._matches:
            self._matches.popitem()[1][1].clear()

    def _seats(self, row: int, match: int) -> MatchSeats:
        latest, seats = self._matches.get(row) or (match, MatchSeats())
        if latest != match:
            seats.clear()
        self._matches[row] = match, seats
        return seats


def _runs(rows: Array) -> Iterator[slice]:
    """Each stretch of equal rows."""
    starts = np.flatnonzero(np.diff(rows, prepend=-1, append=-1))
    return map(slice, starts, starts[1:])


def _rounds(rows: Array) -> Iterator[Array]:
    """The index of the first of each stretch of equal rows, then of the second, and so on."""
    is_new, indices = np.diff(rows, prepend=-1) != 0, np.arange(len(rows))
    places = indices - np.maximum.accumulate(indices * is_new)
    return (indices[places == place] for place in range(places.max(initial=-1) + 1))


_VISITORS = weakref.WeakKeyDictionary[BatchEnv, tuple[Seating, dict[Any, tuple[AgentSpec, Player]]]]()


def batch_actions(agent: AgentSpec, batch: BatchEnv, rows: Any = None) -> Array:
    """The agent's move at every table of the batch, or at `rows`, in the batch's own ids.

    A spec is made into an agent once for each batch. A table whose match is over gets -1.
    """
    if not isinstance(batch, BatchEnv):
        raise BlukeError(f"batch_actions needs a BatchEnv, not {type(batch).__name__}")
    seating, known = _VISITORS.get(batch) or _VISITORS.setdefault(batch, (Seating(0, []), {}))
    key = id(agent) if type(agent).__hash__ is None else agent
    if key not in known:
        if len(known) == _SPECS_KEPT:
            del known[next(iter(known))]
        player = make_player(agent)
        player.expect(batch.num_envs * MAX_PLAYERS)
        known[key] = agent, player
    if rows is None:
        rows, playing = np.arange(batch.num_envs), batch.records["phase"] < HAND_OVER
    else:
        playing = batch.concealed(rows)["phase"] < HAND_OVER  # which checks the rows
    actions = np.full(len(playing), NO_MOVE)
    actions[playing] = seating.ask_in(known[key][1], batch, np.asarray(rows, np.int64)[playing])
    return actions


@compiled
def _find_turns(tables: TableArray, among: Array, occupants: Array, occupant: int, rows: Array) -> int:
    found = 0
    for row in among:
        rows[found] = row
        found += tables[row].phase < HAND_OVER and occupants[row, tables[row].seat] == occupant
    return found
