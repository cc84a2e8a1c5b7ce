"""Deals of the unseen cards that explain the others' moves, drawn by a Metropolis chain.

The network's belief proposes a change to the deal. The chain keeps it by how well the network, holding
the new hands, would have matched the bids and plays that were really made.
"""

import math
from typing import NamedTuple

import numpy as np

from bluke_agents.players.search.expert.evidence import Evidence, Outlook, evidence_in, log_fit
from bluke_agents.players.search.expert.inference import Adviser
from bluke_env.encoders.slot_order import cards_in_play, slot_of, suit_order
from bluke_env.engine.bits import count, lowest
from bluke_env.engine.cards import NUM_CARDS
from bluke_env.engine.hidden import count_deals, deal_unseen, holding_odds, new_deal_counts, unseen_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.rng import random_below, random_fraction, random_member
from bluke_env.engine.seats import seat_after, steps_between
from bluke_env.engine.state import MAX_PLAYERS, TABLE, Array, Table, TableArray

_LEAST_CHANCE = 0.02  # no belief rules a deal out
_FRESH_DEALS = 0.15  # the share of proposals that are whole new deals, to leave a poor region at once
_WARM_UP_STEPS = 40
_STEPS_BETWEEN_WORLDS = 8
_UNDEALT = -1  # in place of a seat


class Chain(NamedTuple):
    tables: TableArray  # the present world, and a proposal
    fits: Array  # [table, seat]
    odds: Array
    deals: Array
    evidence: Evidence


def start_chain(views: TableArray, belief: Array, adviser: Adviser, outlook: Outlook) -> Chain:
    """A chain for the first of `views`, drawing on its stream. `belief[steps - 1, slot]` is a chance."""
    held = np.maximum(belief[: views["players"][0] - 1], _LEAST_CHANCE)
    slot_odds = (held / np.maximum(1 - held.sum(0), _LEAST_CHANCE)) ** outlook.trust_in_belief
    odds, fits = np.ones((MAX_PLAYERS - 1, NUM_CARDS)), np.zeros((2, MAX_PLAYERS))
    chain = Chain(views[[0, 0]], fits, odds, new_deal_counts(), evidence_in(views, outlook))
    _warm_up(chain, adviser, slot_odds)
    return chain


def draw_worlds(chain: Chain, adviser: Adviser, how_many: int) -> TableArray:
    worlds = np.empty(how_many, TABLE)
    _fill_worlds(chain, adviser, worlds)
    return worlds


@compiled
def _warm_up(chain: Chain, adviser: Adviser, slot_odds: Array) -> None:
    world = chain.tables[0]
    order, in_play = suit_order(world, world.seat), cards_in_play(world, world.seat)
    cards = unseen_cards(world, world.seat)
    while cards:
        slot = slot_of(lowest(cards), in_play, order)
        for other in range(world.players - 1):
            chain.odds[other, lowest(cards)] = slot_odds[other, slot]
        cards &= cards - 1
    count_deals(world, world.seat, chain.odds, chain.deals)
    deal_unseen(world, world.seat, chain.odds, chain.deals)
    for steps in range(1, world.players):
        seat = seat_after(world, world.seat, steps)
        chain.fits[0, seat] = log_fit(chain.evidence, adviser, world, seat, -math.inf)
    for _ in range(_WARM_UP_STEPS):
        _step(chain, adviser)


@compiled
def _fill_worlds(chain: Chain, adviser: Adviser, worlds: TableArray) -> None:
    for index in range(len(worlds)):
        for _ in range(_STEPS_BETWEEN_WORLDS):
            _step(chain, adviser)
        worlds[index] = chain.tables[0]


@compiled
def _step(chain: Chain, adviser: Adviser) -> None:
    chain.tables[1] = chain.tables[0]
    world, proposal = chain.tables[0], chain.tables[1]
    if random_fraction(proposal) < _FRESH_DEALS:
        deal_unseen(proposal, proposal.seat, chain.odds, chain.deals)
    else:
        _swap_some_cards(proposal, chain.odds)
    # The bar is drawn first, so that a poor proposal can be dropped at its first bad move.
    least = math.log(1 - random_fraction(proposal))
    for seat in range(world.players):
        least += chain.fits[0, seat] if proposal.hands[seat] != world.hands[seat] else 0.0
    for seat in range(world.players):
        chain.fits[1, seat] = chain.fits[0, seat]
        if proposal.hands[seat] != world.hands[seat]:
            chain.fits[1, seat] = log_fit(chain.evidence, adviser, proposal, seat, least)
            least -= chain.fits[1, seat]
    world.rng = proposal.rng
    if least <= 0:
        for seat in range(world.players):
            world.hands[seat], chain.fits[0, seat] = proposal.hands[seat], chain.fits[1, seat]


@compiled
def _swap_some_cards(world: Table, odds: Array) -> None:
    """Between another seat and a third, or the undealt cards. Each swap is taken by its odds."""
    seat = seat_after(world, world.seat, 1 + random_below(world, world.players - 1))
    elsewhere = unseen_cards(world, world.seat) & ~world.hands[seat]
    if not (world.hands[seat] and elsewhere):
        return
    partner = _holder(world, random_member(world, elsewhere))
    for _ in range(1 + random_below(world, 2 + count(world.hands[seat]))):
        given, taken = random_member(world, world.hands[seat]), random_member(world, _cards(world, partner))
        before = _odds(world, odds, seat, given) * _odds(world, odds, partner, taken)
        after = _odds(world, odds, seat, taken) * _odds(world, odds, partner, given)
        if random_fraction(world) * before < after:
            world.hands[seat] ^= 1 << given | 1 << taken
            if partner != _UNDEALT:
                world.hands[partner] ^= 1 << given | 1 << taken


@compiled
def _holder(world: Table, card: int) -> int:
    for seat in range(world.players):
        if world.hands[seat] >> card & 1:
            return seat
    return _UNDEALT


@compiled
def _cards(world: Table, holder: int) -> int:
    if holder != _UNDEALT:
        return world.hands[holder]
    dealt = world.hands[0] | world.hands[1] | world.hands[2] | world.hands[3]
    return unseen_cards(world, world.seat) & ~dealt


@compiled
def _odds(world: Table, odds: Array, holder: int, card: int) -> float:
    if holder == _UNDEALT:
        return 1.0
    return holding_odds(world, world.seat, steps_between(world, world.seat, holder), card, odds)
