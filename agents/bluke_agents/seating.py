"""Agents seated at many tables."""

from collections.abc import Sequence

import numpy as np

from bluke_agents.agent import BatchAgent
from bluke_env.engine.jit import compiled
from bluke_env.engine.state import HAND_OVER, MAX_PLAYERS, Array, TableArray
from bluke_env.tables import Tables

LEARNER = -1  # a seat that the caller moves itself


@compiled
def _find_turns(tables: TableArray, occupants: Array, occupant: int, rows: Array) -> int:
    found = 0
    for row in range(len(tables)):
        rows[found] = row
        found += tables[row].phase < HAND_OVER and occupants[row, tables[row].seat] == occupant
    return found


class Seating:
    """`occupants[row, seat]` is an index into `agents`, or `LEARNER`."""

    def __init__(self, tables: Tables, agents: Sequence[BatchAgent]) -> None:
        self.tables = tables
        self.agents = list(agents)
        self.occupants = np.full((len(tables), MAX_PLAYERS), LEARNER, np.int64)

    def turns(self, occupant: int) -> Array:
        """The tables that wait for `occupant`."""
        rows = np.empty(len(self.tables), np.int64)
        return rows[: _find_turns(self.tables.records, self.occupants, occupant, rows)]

    def move_agents(self) -> bool:
        """Let each agent move once wherever it is to act. Returns whether any did."""
        moved = False
        for index, agent in enumerate(self.agents):
            if len(rows := self.turns(index)):
                self.tables.play(rows, agent.act_batch(self.tables.views(rows)))
                moved = True
        return moved

    def play_on(self) -> None:
        """Play and deal until every table waits for a learner or has finished its match."""
        self.tables.settle()
        while self.move_agents():
            self.tables.settle()
