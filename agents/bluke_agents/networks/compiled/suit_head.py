"""The suit head in compiled code. Only the suits that hold a choice are worked out."""

from typing import NamedTuple

import numpy as np

from bluke_agents.networks.choices import FIRST_ROLE, OWN, ROLE, ROLES_PER_SUIT
from bluke_agents.networks.compiled.vectors import Vector, add_scaled, aligned, as_rows, dot, load, store
from bluke_agents.networks.suit_head import SUIT_FEATURES, SUIT_WIDTH, SuitHead
from bluke_env.engine.cards import LOW_BLUKE, NUM_RANKS, NUM_SUITS
from bluke_env.engine.jit import compiled
from bluke_env.engine.state import Array

_ZERO = np.float32(0)


class SuitWeights(NamedTuple):
    """Each has a row for each input, or none if the network has no suit head."""

    embed: Array
    embed_bias: Array  # [place]
    mix: Array
    context: Array  # [place × unit of the body]
    context_bias: Array  # [place]
    scores: Array  # [output]


class SuitUnits(NamedTuple):
    """One thread's buffer, in two views."""

    row: Array
    numbers: Array


def suit_weights_of(head: SuitHead | None) -> SuitWeights:
    if head is None:
        return SuitWeights(*[as_rows(np.empty((0, SUIT_WIDTH), np.float32))] * len(SuitWeights._fields))
    matrices = (
        head.embed.weight.T,
        head.embed.bias + head.places,
        head.mix.weight.T,
        head.context.weight.view(NUM_SUITS, SUIT_WIDTH, -1).mT,
        head.context.bias.view(NUM_SUITS, SUIT_WIDTH),
        head.scores.weight,
    )
    return SuitWeights(*(as_rows(aligned(matrix.numpy(force=True))) for matrix in matrices))


def new_suit_units() -> SuitUnits:
    numbers = aligned(np.empty(SUIT_WIDTH, np.float32))
    return SuitUnits(as_rows(numbers), numbers)


@compiled
def add_suit_scores(
    weights: SuitWeights, units: SuitUnits, features: Array, hidden: Array, scorers: Array, logits: Array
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
def _fill_units(weights: SuitWeights, units: SuitUnits, features: Array, hidden: Array, place: int) -> None:
    total = load(weights.embed_bias, place)
    for index in range(len(weights.embed)):
        total = add_scaled(total, features[SUIT_FEATURES[place, index]], load(weights.embed, index))
    _activate(units, total)
    total, width = load(weights.context_bias, place), len(weights.context) // NUM_SUITS
    for unit in range(SUIT_WIDTH):
        total = add_scaled(total, units.numbers[unit], load(weights.mix, unit))
    for unit in range(width):
        total = add_scaled(total, hidden[unit], load(weights.context, place * width + unit))
    _activate(units, total)


@compiled
def _activate(units: SuitUnits, total: Vector) -> None:
    store(units.row, 0, total)
    for unit in range(SUIT_WIDTH):
        units.numbers[unit] = max(units.numbers[unit], _ZERO)
