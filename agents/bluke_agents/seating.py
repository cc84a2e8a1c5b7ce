"""Agents seated at many tables."""

from collections.abc import Sequence

import numpy as np

from bluke_agents.agent import BatchAgent
from bluke_env import BatchEnv
from bluke_env.kernel import HAND_OVER, MAX_PLAYERS, Array, TableArray, compiled, relabel_actions

LEARNER = -1  # a seat that the caller moves itself


class Seating:
    """`occupants[row, seat]` is an index into `agents`, or `LEARNER`."""

    def __init__(self, tables: int, agents: Sequence[BatchAgent]) -> None:
        self.agents = list(agents)
        self.occupants = np.full((tables, MAX_PLAYERS), LEARNER, np.int64)

    def turns(self, tables: TableArray, occupant: int, among: Array) -> Array:
        """Those of the rows `among` that wait for `occupant`."""
        rows = np.empty(len(among), np.int64)
        return rows[: _find_turns(tables, among, self.occupants, occupant, rows)]

    def agents_moves(self, batch: BatchEnv, among: Array) -> tuple[Array, Array]:
        """Those of the rows `among` that wait for an agent, and its action at each."""
        actions = np.full(batch.num_envs, -1)
        for index, agent in enumerate(self.agents):
            if len(rows := self.turns(batch.records, index, among)):
                actions[rows] = batch_actions(agent, batch, rows)
        rows = np.flatnonzero(actions >= 0)
        return rows, actions[rows]


def batch_actions(agent: BatchAgent, batch: BatchEnv, rows: Array | None = None) -> Array:
    """The agent's move at every table of the batch, or at `rows`, in the batch's own ids."""
    views = batch.concealed(rows)
    actions = agent.act_batch(views.copy() if batch.canonical_suits else views)
    if batch.canonical_suits:
        relabel_actions(views, actions)
    return actions


@compiled
def _find_turns(tables: TableArray, among: Array, occupants: Array, occupant: int, rows: Array) -> int:
    found = 0
    for row in among:
        rows[found] = row
        found += tables[row].phase < HAND_OVER and occupants[row, tables[row].seat] == occupant
    return found
