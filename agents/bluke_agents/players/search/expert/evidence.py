"""How well a guess at another seat's hand explains that seat's bid and plays."""

import math
from typing import NamedTuple

import numpy as np

from bluke_agents.networks.choices import has_choice
from bluke_agents.players.search.expert.inference import Adviser, logit_shortfall
from bluke_env.engine.actions import bid_action
from bluke_env.engine.deal import clear_hand, turn_up
from bluke_env.engine.jit import compiled
from bluke_env.engine.moves import apply_action
from bluke_env.engine.state import BIDDING, NO_BID, TABLE, Array, Table, TableArray


class Outlook(NamedTuple):
    """How closely the other seats are expected to play as the network does."""

    temperature: float  # a move this many logits short of the network's favourite is e times less likely
    least_fit: float  # and no move is less likely than this, so that none rules a hand out
    trust_in_belief: float  # the power of the belief's odds, which draw on the same moves as the fit does


class Evidence(NamedTuple):
    """The moves of this hand so far, and the table before each."""

    tables: TableArray
    actions: Array
    outlook: Outlook


def evidence_in(views: TableArray, outlook: Outlook) -> Evidence:
    moves = np.count_nonzero(views["bids"][0] != NO_BID) + int(views["play_count"][0])
    tables, actions = np.empty(moves + 1, TABLE), np.empty(moves, np.int64)
    _replay(views, tables, actions)
    return Evidence(tables, actions, outlook)


@compiled
def _replay(views: TableArray, tables: TableArray, actions: Array) -> None:
    view = tables[0] = views[0]
    clear_hand(tables[0])
    turn_up(tables[0], view.turned_card)
    for move in range(len(actions)):
        table = tables[move + 1] = tables[move]
        if table.phase == BIDDING:
            actions[move] = bid_action(view.bids[table.seat])
        else:
            actions[move] = view.play_cards[table.play_count]
        apply_action(tables[move + 1], actions[move])


@compiled
def log_fit(evidence: Evidence, adviser: Adviser, world: Table, seat: int, least: float) -> float:
    """0 if, with its hand in `world`, the network would have made all of that seat's moves.

    Each other move lowers the fit. The count stops once it is under `least`.
    """
    fit, floor, temperature = 0.0, evidence.outlook.least_fit, evidence.outlook.temperature
    for move in range(len(evidence.actions) - 1, -1, -1):
        table = evidence.tables[move]
        if table.seat == seat and fit >= least:
            table.hands[seat] = world.hands[seat] | world.played[seat] & ~table.played[seat]
            if has_choice(table):
                shortfall = logit_shortfall(adviser, table, evidence.actions[move])
                fit += math.log(floor + (1 - floor) * math.exp(-shortfall / temperature))
    return fit
