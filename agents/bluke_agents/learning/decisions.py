"""Batches of decisions, as the arrays that the network reads."""

from typing import NamedTuple, Self

import numpy as np

from bluke_agents.learning.choices import MAX_CHOICES, has_choice, write_choices
from bluke_env.kernel import (
    BIDDING,
    SLOTS,
    Array,
    TableArray,
    compiled,
    lowest_legal_action,
    tricks_left,
    write_slots,
)

CARD, BID, SHORTFALL_BID = range(3)


class Decisions(NamedTuple):
    """One row for each decision. Everything here comes from the view of the seat to act."""

    features: Array
    actions: Array  # [row, choice]
    scorers: Array  # [row, 2, choice]
    kinds: Array  # CARD, or a bid under one of the two set penalties
    tricks_left: Array

    @classmethod
    def blank(cls, count: int) -> Self:
        return cls(
            features=np.zeros((count, SLOTS.size), np.int8),
            actions=np.zeros((count, MAX_CHOICES), np.int64),
            scorers=np.zeros((count, 2, MAX_CHOICES), np.int64),
            kinds=np.zeros(count, np.int64),
            tricks_left=np.zeros(count, np.int64),
        )

    @classmethod
    def at(cls, tables: TableArray, rows: Array, sees_scores: bool, padded: int = 0) -> Self:
        """The decisions at `rows`, followed by blank ones up to a length of `padded`."""
        decisions = cls.blank(max(len(rows), padded))
        _describe(tables, rows, sees_scores, *decisions)
        return decisions


@compiled
def _describe(
    tables: TableArray,
    rows: Array,
    sees_scores: bool,
    features: Array,
    actions: Array,
    scorers: Array,
    kinds: Array,
    left: Array,
) -> None:
    for index in range(len(rows)):
        table = tables[rows[index]]
        write_slots(table, table.seat, sees_scores, features[index])
        write_choices(table, actions[index], scorers[index])
        kinds[index] = BID + table.shortfall_penalty if table.phase == BIDDING else CARD
        left[index] = tricks_left(table)


def split_forced(tables: TableArray, rows: Array) -> tuple[Array, Array]:
    """A legal action for each of `rows`, and the indices at which there is a real choice instead."""
    actions, open_choice = np.empty(len(rows), np.int64), np.empty(len(rows), np.bool_)
    _fill_forced(tables, rows, actions, open_choice)
    return actions, np.flatnonzero(open_choice)


@compiled
def _fill_forced(tables: TableArray, rows: Array, actions: Array, open_choice: Array) -> None:
    for index in range(len(rows)):
        actions[index] = lowest_legal_action(tables[rows[index]])
        open_choice[index] = has_choice(tables[rows[index]])
