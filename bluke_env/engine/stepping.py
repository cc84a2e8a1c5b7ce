"""A move at each of many tables, and all that follows from it: forced moves, rewards and the next deal."""

from typing import NamedTuple, Self

import numpy as np

from bluke_env.engine.bits import count, unsigned
from bluke_env.engine.deal import next_hand
from bluke_env.engine.jit import compiled
from bluke_env.engine.memory import TABLES_AHEAD, prefetch
from bluke_env.engine.moves import apply_action, legal_choices, lowest_legal_action
from bluke_env.engine.rewards import pay_hand
from bluke_env.engine.state import HAND_OVER, MATCH_OVER, Array, Table, TableArray

_LINES_OF_A_MOVE = 4  # the cache lines of a table that nearly every move stays within


class Ledger(NamedTuple):
    """What stepping writes, with a row for each table."""

    rewards: Array
    owed: Array  # paid by forced moves before a match's first choice
    done: Array
    hand_done: Array
    bids: Array
    tricks: Array

    @classmethod
    def blank(cls, tables: int, players: int) -> Self:
        rewards, owed = (np.zeros((tables, players), np.float32) for _ in range(2))
        done, hand_done = (np.zeros(tables, np.bool_) for _ in range(2))
        bids, tricks = (np.zeros((tables, players), np.int8) for _ in range(2))
        return cls(rewards, owed, done, hand_done, bids, tricks)

    def clear(self) -> None:
        for array in (self.rewards, self.done, self.hand_done):
            array.fill(0)


@compiled
def make_moves(tables: TableArray, rows: Array, actions: Array, log: Array) -> bool:
    """Make legal moves. `log` has no columns if none is kept. Returns whether any hand ended."""
    hand_ended = False
    for index in range(len(rows)):
        prefetch(tables, rows[index] + TABLES_AHEAD, _LINES_OF_A_MOVE)
        row = unsigned(rows[index])
        _move(tables[row], actions[index], log, row)
        hand_ended |= tables[row].phase == HAND_OVER
    return hand_ended


@compiled
def follow_moves(
    tables: TableArray, rows: Array, kind: int, skips_forced: bool, ledger: Ledger, log: Array
) -> int:
    """Pay for finished hands, deal the next, and make any forced moves. Returns how many matches ended."""
    ended = 0
    for row in rows:
        table = tables[row]
        if skips_forced:
            for seat in range(table.players):
                ledger.rewards[row, seat], ledger.owed[row, seat] = ledger.owed[row, seat], 0
        while True:
            if table.phase == HAND_OVER:
                if not ledger.hand_done[row]:
                    _note_hand(table, ledger, row)
                pay_hand(tables, row, kind, ledger.rewards)
                next_hand(table)
                ledger.done[row] = table.phase == MATCH_OVER
                ended += table.phase == MATCH_OVER
            if not (skips_forced and _is_forced(table)):
                break
            _move(table, lowest_legal_action(table), log, row)
    return ended


@compiled
def play_to_first_choice(tables: TableArray, rows: Array, kind: int, owed: Array, log: Array) -> None:
    """For matches that have just begun, and that hold a choice."""
    for row in rows:
        table = tables[row]
        while _is_forced(table):
            _move(table, lowest_legal_action(table), log, row)
            if table.phase == HAND_OVER:
                pay_hand(tables, row, kind, owed)
                next_hand(table)


@compiled
def _is_forced(table: Table) -> bool:
    return count(legal_choices(table)) == 1


@compiled
def _move(table: Table, action: int, log: Array, row: int) -> None:
    if log.shape[1]:
        log[row, table.move_count] = action
    apply_action(table, action)


@compiled
def _note_hand(table: Table, ledger: Ledger, row: int) -> None:
    ledger.hand_done[row] = True
    for seat in range(table.players):
        ledger.bids[row, seat], ledger.tricks[row, seat] = table.bids[seat], table.tricks[seat]
