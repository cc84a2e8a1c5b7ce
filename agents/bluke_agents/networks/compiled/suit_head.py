"""The suit head in compiled code. Only the suits that hold a choice are worked out."""

from typing import Any, NamedTuple

import numpy as np

from bluke_agents.networks.choices import FIRST_ROLE, OWN, ROLE
from bluke_agents.networks.compiled.normalized import FixedTiles, Normalized, fixed_tiles, multiply
from bluke_agents.networks.compiled.vectors import add_scaled, aligned, as_rows, dot, load, store
from bluke_agents.networks.suit_head import SUIT_FEATURES, SUIT_WIDTH, SuitHead
from bluke_env.encoders.roles import ROLES_PER_SUIT
from bluke_env.engine.cards import LOW_BLUKE, NUM_RANKS, NUM_SUITS
from bluke_env.engine.jit import compiled
from bluke_env.engine.state import Array

_ZERO: Any = np.float32(0)


class SuitWeights(NamedTuple):
    """Each has a row for each input, or none if the network has no suit head."""

    embed: Array
    embed_bias: Array  # [place]
    mix: Array
    scores: Array  # [output]
    context: FixedTiles  # a tile for each place


class SuitUnits(NamedTuple):
    """One thread's buffers."""

    row: Array
    numbers: Array  # the same memory
    context: Array


def suit_weights_of(head: SuitHead | None) -> SuitWeights:
    if head is None:
        none = as_rows(np.empty((0, SUIT_WIDTH), np.float32))
        return SuitWeights(none, none, none, none, fixed_tiles(np.empty((0, 2, SUIT_WIDTH)), 1))
    matrices = head.embed.weight.T, head.embed.bias + head.places, head.mix.weight.T, head.scores.weight
    embed, embed_bias, mix, scores = (as_rows(aligned(matrix.numpy(force=True))) for matrix in matrices)
    context = np.c_[head.context.weight.numpy(force=True), head.context.bias.numpy(force=True)]
    tiles = context.reshape(NUM_SUITS, SUIT_WIDTH, -1).swapaxes(1, 2)
    return SuitWeights(embed, embed_bias, mix, scores, fixed_tiles(tiles, head.context.in_features))


def new_suit_units() -> SuitUnits:
    numbers = aligned(np.empty(SUIT_WIDTH, np.float32))
    return SuitUnits(as_rows(numbers), numbers, as_rows(aligned(np.empty(SUIT_WIDTH, np.int32))))


@compiled
def add_suit_scores(
    weights: SuitWeights, units: SuitUnits, features: Array, hidden: Normalized, scorers: Array, logits: Array
) -> None:
    filled = -1
    for choice in range(len(logits) if len(weights.scores) else 0):
        if scorers[OWN, choice] >= LOW_BLUKE:
            continue
        place, slot = divmod(scorers[OWN, choice], NUM_RANKS)
        if place != filled:
            _fill_units(weights, units, features, hidden, place)
            filled = place
        role, suit = NUM_RANKS + (scorers[ROLE, choice] - FIRST_ROLE) % ROLES_PER_SUIT, load(units.row, 0)
        logits[choice] += dot(suit, load(weights.scores, slot)) + dot(suit, load(weights.scores, role))


@compiled
def _fill_units(
    weights: SuitWeights, units: SuitUnits, features: Array, hidden: Normalized, place: int
) -> None:
    total = load(weights.embed_bias, place)
    for index in range(len(weights.embed)):
        total = add_scaled(total, features[SUIT_FEATURES[place, index]], load(weights.embed, index))
    store(units.row, 0, total)
    multiply(weights.context, place, hidden, units.context)
    total = add_scaled(total, -1, total)  # zeros
    for unit in range(SUIT_WIDTH):
        total = add_scaled(total, max(units.numbers[unit], _ZERO), load(weights.mix, unit))
    store(units.row, 0, total)
    context, worth = units.context[0].numbers, weights.context.units[place]
    for unit in range(SUIT_WIDTH):
        units.numbers[unit] = max(units.numbers[unit] + np.float32(context[unit]) * worth, _ZERO)
