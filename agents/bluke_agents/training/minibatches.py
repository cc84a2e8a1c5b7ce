"""A batch, shuffled and cut into the parts that each optimizer step learns from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bluke_agents.learning.decisions import Decisions
from bluke_agents.training.config import TrainConfig
from bluke_agents.training.rollout import Batch, Moves
from bluke_env.kernel import Array


class Minibatch(NamedTuple):
    decisions: Decisions
    moves: Moves
    advantages: Array
    further_tricks: Array


def minibatches(batch: Batch, config: TrainConfig, rng: np.random.Generator) -> Iterator[Minibatch]:
    """Always the same number, even if some are empty, so that all ranks step together."""
    for _ in range(config.epochs):
        for picked in _shuffled_parts(len(batch.advantages), config.minibatches, rng):
            yield Minibatch(
                Decisions(*(array.take(picked, axis=0) for array in batch.decisions)),
                Moves(*(array.take(picked, axis=0) for array in batch.moves)),
                batch.advantages.take(picked),
                batch.further_tricks.take(picked),
            )


def _shuffled_parts(count: int, parts: int, rng: np.random.Generator) -> list[Array]:
    """Large parts are topped up with repeats to a round size, for the reason that `padded_length` gives."""
    order = rng.permutation(count)
    if count >= 512 * parts:
        order = np.resize(order, -(-count // (64 * parts)) * 64 * parts)
    return np.array_split(order, parts)
