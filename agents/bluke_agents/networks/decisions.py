"""Batches of decisions, as the tensors that a network reads."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from bluke_agents.networks.choices import MAX_CHOICES, SCORER_KINDS, has_choice, write_choices
from bluke_env import Encoder
from bluke_env.encoders import SLOT_ENCODERS
from bluke_env.encoders.base import observations_at
from bluke_env.encoders.slots_v0 import SCORE_FEATURES
from bluke_env.engine.jit import compiled
from bluke_env.engine.moves import lowest_legal_action
from bluke_env.engine.state import BIDDING, Array, TableArray
from bluke_env.engine.tricks import tricks_left

CARD, BID, SHORTFALL_BID = range(3)
CHOICE_COLUMNS = ("actions", "scorers", "kinds", "tricks_left")  # which `describe_choices` writes


class Decisions(NamedTuple):
    """One row for each decision. Everything here comes from the view of the seat to act."""

    observations: Tensor  # with trump relabelled as the first suit
    actions: Tensor  # [row, choice]: the action that each choice stands for, or -1
    scorers: Tensor  # [row, kind, choice]: which of the head's outputs to read
    kinds: Tensor  # CARD, or a bid under one of the two set penalties
    tricks_left: Tensor
    states: Tensor  # of a recurrent body, before the decision. Otherwise it has no columns
    turns: Tensor  # which link the decisions of a seat's hand, for `unrolled`

    @property
    def is_bid(self) -> Tensor:
        return self.kinds != CARD

    @property
    def is_open(self) -> Tensor:
        """`[row, choice]`: whether there is such a choice."""
        return self.actions >= 0

    @classmethod
    def at(cls, tables: TableArray, rows: Array, encoder: Encoder, scores_from: int) -> Self:
        observations, choices = observations_at(encoder, tables, rows, True), blank_choices(len(rows))
        if reads_slots(encoder):
            observations[tables["num_hands"][rows] < scores_from, SCORE_FEATURES] = 0
        describe_choices(tables, rows, reads_slots(encoder), *choices)
        return cls(*map(torch.from_numpy, (observations, *choices, *blank_memory(len(rows)))))

    def to(self, device: torch.device) -> "Decisions":
        return Decisions(*(column.to(device) for column in self))


def reads_slots(encoder: Encoder) -> bool:
    return encoder.name in SLOT_ENCODERS


def blank_choices(count: int) -> tuple[Array, Array, Array, Array]:
    """Room for what `describe_choices` writes."""
    return (
        np.zeros((count, MAX_CHOICES), np.int8),
        np.zeros((count, len(SCORER_KINDS), MAX_CHOICES), np.uint8),
        np.zeros(count, np.int64),
        np.zeros(count, np.int64),
    )


def blank_memory(count: int) -> tuple[Array, Array]:
    """`states` and `turns` for a network without memory."""
    return np.zeros((count, 0), np.float32), np.zeros(count, np.int64)


@compiled
def describe_choices(
    tables: TableArray, rows: Array, by_slot: bool, actions: Array, scorers: Array, kinds: Array, left: Array
) -> None:
    for index in range(len(rows)):
        table = tables[rows[index]]
        write_choices(table, by_slot, actions[index], scorers[index])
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
