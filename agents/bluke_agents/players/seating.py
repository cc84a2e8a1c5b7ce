"""Agents seated at one table or at many. An agent with memory gets an object for each seat of each match."""

import functools
import inspect
import weakref
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from bluke_agents.interrupts import Interrupts
from bluke_agents.players.base import Player
from bluke_agents.players.specs import AgentSpec, make_player
from bluke_env import BatchEnv, BlukeError, Game
from bluke_env.encoders.suits import relabel_actions
from bluke_env.engine.jit import compiled
from bluke_env.engine.state import HAND_OVER, MAX_PLAYERS, Array, TableArray

LEARNER = -1  # a seat that the caller moves itself
NO_MOVE = -1

_SPECS_KEPT = 64


class MatchSeats:
    """Who acts for each seat of one match."""

    def __init__(self) -> None:
        self._taken: list[tuple[object, int, Player]] = []

    def occupant(self, agent: Player, seat: int) -> Player:
        if agent.seat_maker is None:
            return agent
        for maker, taken, occupant in self._taken:
            if maker is agent.seat_maker and taken == seat:
                return occupant
        self._taken.append((agent.seat_maker, seat, agent.for_seat(seat)))
        return self._taken[-1][-1]

    def move(self, agent: Player, game: Game) -> int:
        """The agent's move for the seat to act."""
        assert game.to_act is not None
        return self.occupant(agent, game.to_act).act_in(game)


class Memories:
    """The seats of the match in progress at each table where an agent with memory has moved."""

    def __init__(self) -> None:
        self._tables: dict[int, tuple[int, MatchSeats]] = {}

    def moves(self, agent: Player, views: TableArray, rows: Array, matches_begun: Array) -> Array:
        """The agent's action in each of `views`, which are those of `rows`."""
        actions = np.empty(len(rows), np.int64)
        if agent.seat_maker is None:
            size = agent.views_at_once
            for start in range(0, len(rows), size):
                Interrupts.give_up_if_overdue()
                actions[start : start + size] = agent.act_batch(views[start : start + size])
            return actions
        for index, (row, match) in enumerate(zip(rows.tolist(), matches_begun[rows].tolist(), strict=True)):
            Interrupts.give_up_if_overdue()
            if row not in self._tables or self._tables[row][0] != match:
                self._tables[row] = match, MatchSeats()
            occupant = self._tables[row][1].occupant(agent, int(views["seat"][index]))
            actions[index] = occupant.act_batch(views[index : index + 1])[0]
        return actions

    def moves_in(self, agent: Player, batch: BatchEnv, rows: Array) -> Array:
        """The same at some tables of a batch, in the batch's own ids."""
        views = batch.concealed(rows)
        actions = self.moves(
            agent, views.copy() if batch.canonical_suits else views, rows, batch.matches_begun
        )
        if batch.canonical_suits:
            relabel_actions(views, actions)
        return actions


class Seating:
    """`occupants[row, seat]` is an index into `agents`, or `LEARNER`."""

    def __init__(self, tables: int, agents: Sequence[Player]) -> None:
        self.agents = list(agents)
        self.occupants = np.full((tables, MAX_PLAYERS), LEARNER, np.int64)
        self.memories = Memories()

    def turns(self, tables: TableArray, occupant: int, among: Array) -> Array:
        """Those of the rows `among` that wait for `occupant`."""
        rows = np.empty(len(among), np.int64)
        return rows[: _find_turns(tables, among, self.occupants, occupant, rows)]

    def agents_moves(self, batch: BatchEnv, among: Array) -> tuple[Array, Array]:
        """Those of the rows `among` that wait for an agent, and its action at each."""
        actions = np.full(batch.num_envs, NO_MOVE)
        for index, agent in enumerate(self.agents):
            if len(rows := self.turns(batch.records, index, among)):
                actions[rows] = self.memories.moves_in(agent, batch, rows)
        rows = np.flatnonzero(actions != NO_MOVE)
        return rows, actions[rows]


class _Visitors:
    """What `batch_actions` keeps for one batch between calls."""

    def __init__(self) -> None:
        self.memories = Memories()
        self._made = functools.lru_cache(_SPECS_KEPT)(make_player)

    def agent_for(self, spec: Any) -> Player:
        if isinstance(spec, Player):
            return spec
        needs_making = inspect.isclass(spec) or not hasattr(spec, "act")
        return self._made(spec) if needs_making and isinstance(spec, Hashable) else make_player(spec)


_VISITORS = weakref.WeakKeyDictionary[BatchEnv, _Visitors]()


def batch_actions(agent: AgentSpec, batch: BatchEnv, rows: Any = None) -> Array:
    """The agent's move at every table of the batch, or at `rows`, in the batch's own ids.

    A spec is made into an agent once for each batch. A table whose match is over gets -1.
    """
    if not isinstance(batch, BatchEnv):
        raise BlukeError(f"batch_actions needs a BatchEnv, not {type(batch).__name__}")
    if batch not in _VISITORS:
        _VISITORS[batch] = _Visitors()
    visitors = _VISITORS[batch]
    mover = visitors.agent_for(agent)
    if rows is None:
        rows, playing = np.arange(batch.num_envs), batch.records["phase"] < HAND_OVER
    else:
        playing = batch.concealed(rows)["phase"] < HAND_OVER  # which checks the rows
    actions = np.full(len(playing), NO_MOVE)
    actions[playing] = visitors.memories.moves_in(mover, batch, np.asarray(rows, np.int64)[playing])
    return actions


@compiled
def _find_turns(tables: TableArray, among: Array, occupants: Array, occupant: int, rows: Array) -> int:
    found = 0
    for row in among:
        rows[found] = row
        found += tables[row].phase < HAND_OVER and occupants[row, tables[row].seat] == occupant
    return found
