"""Self-play: every table plays one hand, and the learner's real choices become a batch."""

from typing import NamedTuple

import numpy as np
import torch

from bluke_agents.arena.matches import move_agents
from bluke_agents.learning.decisions import Decisions, split_forced
from bluke_agents.learning.network import POINTS_PER_UNIT, Network
from bluke_agents.learning.open_hands import open_hands_at
from bluke_agents.learning.precision import padded_length
from bluke_agents.seating import LEARNER, Seating
from bluke_agents.training.advantages import seat_advantages
from bluke_agents.training.config import TrainConfig
from bluke_agents.training.outcomes import settle_hands
from bluke_env.kernel import Array, Tables


class Moves(NamedTuple):
    """What the learner did at each decision, and what only training may know of it."""

    rows: Array
    seats: Array
    choices: Array
    log_probabilities: Array
    values: Array
    tricks_so_far: Array
    open_hands: Array
    holders: Array


class Batch(NamedTuple):
    decisions: Decisions
    moves: Moves
    advantages: Array
    further_tricks: Array
    outcomes: Array  # [row, seat], in points
    bids: Array  # of the learner's seats
    bids_made: Array


def play_hands(
    seating: Seating, tables: Tables, network: Network, config: TrainConfig, rng: np.random.Generator
) -> Batch:
    """Play one hand at every table, and deal the next. Forced and opponents' moves are left out."""
    steps: list[tuple[Decisions, Moves]] = []
    while True:
        opponents_moved = move_agents(seating, tables)
        rows = seating.turns(tables.records, LEARNER, tables.all_rows)
        if not len(rows) and not opponents_moved:
            break
        actions, choosing = split_forced(tables.records, rows)
        if len(choosing):
            decisions, moves = _sample(tables.records, rows[choosing], network, rng)
            actions[choosing] = decisions.actions[np.arange(len(choosing)), moves.choices]
            steps.append((decisions, moves))
        tables.play(rows, actions)

    bids, tricks = tables.records["bids"].copy(), tables.records["tricks"].copy()
    outcomes = settle_hands(tables, config.margin_weight)
    tables.start_next(tables.all_rows[tables.done])

    steps = steps or [_sample(tables.records, tables.all_rows[:0], network, rng)]
    decisions = Decisions(*map(np.concatenate, zip(*(step[0] for step in steps), strict=True)))
    moves = Moves(*map(np.concatenate, zip(*(step[1] for step in steps), strict=True)))
    learners = (seating.occupants == LEARNER) & (bids > 0)
    return Batch(
        decisions,
        moves,
        seat_advantages(moves.rows, moves.seats, moves.values, outcomes / POINTS_PER_UNIT, config.gae_lambda),
        tricks[moves.rows, moves.seats] - moves.tricks_so_far,
        outcomes,
        bids[learners],
        (tricks >= bids)[learners],
    )


@torch.no_grad()
def _sample(
    records: Array, rows: Array, network: Network, rng: np.random.Generator
) -> tuple[Decisions, Moves]:
    count, padded = len(rows), padded_length(max(len(rows), 1))
    decisions = Decisions.at(records, rows, network.sees_scores, padded)
    open_hands, holders = open_hands_at(records, rows, padded)
    outputs = network(decisions)
    values = network.value(outputs.hidden, network.on_device(open_hands))[:count].cpu().numpy()
    log_policy = outputs.log_policy[:count].cpu().numpy()

    totals = np.exp(log_policy).cumsum(1)
    choices = (totals > rng.random((count, 1)) * totals[:, -1:]).argmax(1)
    seats = records["seat"][rows]
    moves = Moves(
        rows=rows,
        seats=seats,
        choices=choices,
        log_probabilities=log_policy[np.arange(count), choices],
        values=values,
        tricks_so_far=records["tricks"][rows, seats],
        open_hands=open_hands[:count],
        holders=holders[:count],
    )
    return Decisions(*(array[:count] for array in decisions)), moves
