"""Many matches side by side, without observations: the core of `BatchEnv` and the arena."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bluke_env.engine.batch import (
    copy_views,
    deal_decks,
    skip_hands,
    start_matches,
    start_next_matches,
)
from bluke_env.engine.memory import aligned_tables
from bluke_env.engine.rng import DERIVED_BIT, EVALUATION_STREAM, TABLES_STREAM, fill_substreams
from bluke_env.engine.state import MATCH_OVER, TABLE, Array, TableArray
from bluke_env.errors import BlukeError, IllegalActionError, checked_integer
from bluke_env.game import Game, make_moves
from bluke_env.rules import Rules, blank_table

MAX_TABLES = 2**22


@dataclass(frozen=True)
class MatchLog:
    """The least that repeats a seeded match."""

    rules: Rules
    seed: int
    actions: tuple[int, ...]

    def replay(self) -> Game:
        game = Game(self.rules, seed=self.seed)
        make_moves(game, self.actions)
        return game


def batch_seeds(seed: int, count: int) -> Array:
    """A match seed for each table of a batch. They do not depend on `count`."""
    return _substreams(seed, TABLES_STREAM, count) | DERIVED_BIT


def evaluation_seeds(seed: int, count: int) -> Array:
    """A match seed for each deal set. No batch derives any of them, so training never deals them."""
    return _substreams(seed, EVALUATION_STREAM, count) & ~DERIVED_BIT


def _substreams(seed: int, stream: int, count: int) -> Array:
    seeds = np.empty(count, np.uint64)
    fill_substreams(np.uint64(seed), stream, seeds)
    return seeds


class Tables:
    """`count` tables, which take the given rules in turn. Methods take `rows`, an int64 array of tables.

    `engine.stepping` makes the moves. A table whose match has ended waits for `start` or `start_next`.
    """

    def __init__(self, rules: Sequence[Rules], count: int, log: bool = False) -> None:
        count = checked_integer("the number of tables", count, 1, MAX_TABLES)
        self.rules = tuple(rules)
        self.records: TableArray = aligned_tables(count)
        for index, each in enumerate(self.rules):
            self.records[index :: len(self.rules)] = blank_table(each)
        self.records["phase"] = MATCH_OVER
        self.all_rows = np.arange(count, dtype=np.int64)
        self.log = np.zeros((count, max(each.num_moves for each in self.rules) if log else 0), np.int8)
        self.matches_begun = np.zeros(count, np.int64)
        self.whole = np.ones(count, np.bool_)  # whether each match follows from its seed and moves alone

    def __len__(self) -> int:
        return len(self.records)

    def start(self, seeds: Array, rows: Array | None = None) -> None:
        rows = self.all_rows if rows is None else rows
        if len(seeds) != len(rows):
            raise BlukeError(f"{len(rows)} tables need {len(rows)} seeds, not {len(seeds)}")
        start_matches(self.records, rows, np.ascontiguousarray(seeds, np.uint64))
        self._count_matches(rows)

    def start_next(self, rows: Array) -> None:
        """Begin the match that follows from each table's last seed."""
        start_next_matches(self.records, rows)
        self._count_matches(rows)

    def _count_matches(self, rows: Array) -> None:
        self.matches_begun[rows] += 1
        self.whole[rows] = True

    def skip_ahead(self, rows: Array, hands_played: Array, scores: Array) -> None:
        """Take matches that have just begun to a later hand, with the given `scores[index, seat]`."""
        skip_hands(self.records, rows, hands_played)
        self.records["scores"][rows] = scores
        self.whole[rows] = (hands_played == 0) & ~scores.any(1)

    def redeal(self, rows: Array, decks: Array) -> None:
        """Deal hands that await their first move again, from `decks[index]`."""
        deal_decks(self.records, rows, decks)
        self.whole[rows] = False

    def match_log(self, row: int) -> MatchLog:
        """The match at a table so far."""
        if not self.log.size:
            raise BlukeError("these tables keep no log of their moves")
        table = self.records[row]
        actions = tuple(self.log[row, : table["move_count"]].tobytes())
        return MatchLog(self.rules[row % len(self.rules)], int(table["seed"]), actions)


def concealed(tables: TableArray, rows: Array) -> TableArray:
    """A copy of each of those tables with only what its seat to act may know."""
    positions = np.empty(len(rows), TABLE)
    copy_views(tables, rows, positions)
    return positions


def checked_actions(actions: Any, count: int) -> Array:
    """`count` integers as the contiguous int64 array that compiled code expects."""
    try:
        array = np.asarray(actions)
    except (ValueError, TypeError) as error:
        raise IllegalActionError(f"actions must be an array of {count} integers: {error}") from None
    if array.shape != (count,):
        raise IllegalActionError(f"actions must have shape ({count},), one for each table, not {array.shape}")
    if array.dtype.kind not in "iu" and count:
        raise IllegalActionError(
            f"actions must be integers, not {array.dtype}: {np.array2string(array, threshold=8)}"
        )
    return array if array.dtype == np.int64 and array.flags.carray else array.astype(np.int64)
