"""Sampling the unseen cards by the network's belief, and playing the samples out with the network."""

import numpy as np

from bluke_agents.learning.choices import has_choice
from bluke_agents.learning.decisions import Decisions
from bluke_agents.learning.network import POINTS_PER_UNIT, Network
from bluke_agents.learning.open_hands import open_hands_at
from bluke_agents.learning.precision import padded_length
from bluke_agents.learning.slots import cards_in_play, slotted, suit_order
from bluke_agents.learning.stakes import USUAL_MARGIN_WEIGHT, USUAL_VARIANCE, worth_of_hand
from bluke_env.engine.batch import apply_actions
from bluke_env.engine.bits import lowest
from bluke_env.engine.cards import NUM_CARDS
from bluke_env.engine.hidden import count_deals, deal_unseen, new_deal_counts, unseen_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.moves import apply_action, lowest_legal_action
from bluke_env.engine.scoring import hand_margin
from bluke_env.engine.state import HAND_OVER, MAX_PLAYERS, TABLE, Array, TableArray

_HORIZON = 3
_LEAST_CHANCE = 0.02  # no belief rules a deal out: the others need not play as the network does


def sample_worlds(views: TableArray, belief: Array, count: int) -> TableArray:
    """Deals that fit the first of `views`, drawn from its stream. `belief[steps - 1, slot]` is a chance."""
    held = np.maximum(belief[: views["players"][0] - 1], _LEAST_CHANCE)
    slot_odds = held / np.maximum(1 - held.sum(0), _LEAST_CHANCE)
    worlds = np.empty(count, TABLE)
    _fill_worlds(views, slot_odds, np.ones((MAX_PLAYERS - 1, NUM_CARDS)), new_deal_counts(), worlds)
    return worlds


@compiled
def _fill_worlds(views: TableArray, slot_odds: Array, odds: Array, deals: Array, worlds: TableArray) -> None:
    view = views[0]
    order, in_play, cards = suit_order(view), cards_in_play(view), unseen_cards(view, view.seat)
    while cards:
        slot = lowest(slotted(cards & -cards, in_play, order))
        for other in range(view.players - 1):
            odds[other, lowest(cards)] = slot_odds[other, slot]
        cards &= cards - 1
    count_deals(view, view.seat, odds, deals)
    for index in range(len(worlds)):
        deal_unseen(view, view.seat, odds, deals)
        worlds[index] = view


def outcomes_of(actions: Array, worlds: TableArray, network: Network, plays_to_win: bool) -> Array:
    """`[action, world]`: the hand's worth to the seat to act, if the network then plays every seat.

    A hand that runs past a few more of that seat's choices is valued by the critic.
    """
    seat, count = int(worlds["seat"][0]), len(actions) * len(worlds)
    tables, rows = np.empty(count, TABLE), np.arange(count)
    outcomes, own_choices = np.empty(count), np.zeros(count, np.int64)
    _repeat(worlds, tables)
    apply_actions(tables, rows, np.repeat(actions, len(worlds)))
    while len(rows := rows[: _play_forced_moves(tables, rows)]):
        decisions = Decisions.at(tables, rows, plays_to_win, padded_length(len(rows)))
        outputs = network(decisions)
        moves = decisions.actions[np.arange(len(rows)), outputs.log_policy[: len(rows)].numpy().argmax(1)]
        own_choices[rows] += tables["seat"][rows] == seat
        goes_on = own_choices[rows] < _HORIZON
        if len(stopped := np.flatnonzero(~goes_on)):
            padded = np.resize(stopped, padded_length(len(stopped)))
            values = network.value(
                outputs.hidden[padded], network.on_device(open_hands_at(tables, rows[padded])[0])
            )
            outcomes[rows[stopped]] = POINTS_PER_UNIT * values[: len(stopped)].numpy()
        rows = rows[goes_on]
        apply_actions(tables, rows, moves[goes_on])
    _score_finished(tables, seat, plays_to_win, outcomes)
    return outcomes.reshape(len(actions), len(worlds))


@compiled
def _repeat(worlds: TableArray, tables: TableArray) -> None:
    for row in range(len(tables)):
        tables[row] = worlds[row % len(worlds)]


@compiled
def _play_forced_moves(tables: TableArray, rows: Array) -> int:
    """Play on to the next real choice. The rows that reach one move to the front; returns how many."""
    waiting = 0
    for index in range(len(rows)):
        table = tables[rows[index]]
        while table.phase != HAND_OVER and not has_choice(table):
            apply_action(table, lowest_legal_action(table))
        rows[waiting] = rows[index]
        waiting += table.phase != HAND_OVER
    return waiting


@compiled
def _score_finished(tables: TableArray, seat: int, plays_to_win: bool, outcomes: Array) -> None:
    for row in range(len(tables)):
        if tables[row].phase != HAND_OVER:
            continue
        if plays_to_win:
            outcomes[row] = worth_of_hand(tables[row], seat, USUAL_VARIANCE, USUAL_MARGIN_WEIGHT)
        else:
            outcomes[row] = hand_margin(tables[row], seat)
