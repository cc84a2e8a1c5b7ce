"""SplitMix64, with its state in the table, and the seeds derived from a user's seed."""

from typing import Any, TypeAlias

import numpy as np

from bluke_env.engine.bits import count, nth
from bluke_env.engine.jit import compiled
from bluke_env.engine.state import Array, Table

Seed: TypeAlias = Any  # np.uint64: mixed with a signed value it would turn into a float

_STEP = np.uint64(0x9E3779B97F4A7C15)

# Every seed that a batch derives has this bit and no evaluation seed does, so the two never meet.
DERIVED_BIT = np.uint64(1 << 63)

# Streams of one seed. Hand h is shuffled by stream h.
DRAW_STREAM = -6
NEXT_MATCH_STREAM = -5
TABLES_STREAM = -4
AGENTS_STREAM = -3
EVALUATION_STREAM = -2
SEATING_STREAM = -1


@compiled
def _scramble(value: Seed) -> Seed:
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@compiled
def substream(seed: Seed, index: int) -> Seed:
    """A seed unrelated to `seed` and to its other substreams."""
    return _scramble(_scramble(seed + _STEP) + np.uint64(np.int64(index)) * _STEP)


@compiled
def fill_substreams(seed: Seed, stream: int, seeds: Array) -> None:
    parent = substream(seed, stream)
    for index in range(len(seeds)):
        seeds[index] = substream(parent, index)


@compiled
def next_match_seed(seed: Seed) -> Seed:
    return substream(seed, NEXT_MATCH_STREAM) | DERIVED_BIT


@compiled
def _bits_of(state: Seed) -> Any:
    """53 random bits."""
    return np.int64(_scramble(state) >> np.uint64(11))


@compiled
def draw_below(state: Seed, limit: int) -> tuple[int, Seed]:
    """A uniform draw from 0 ... limit - 1, for a limit up to 1,024, and the next state."""
    return _bits_of(state + _STEP) * limit >> 53, state + _STEP


@compiled
def after_draws(state: Seed, draws: int) -> Seed:
    return state + np.uint64(draws) * _STEP


@compiled
def draw_fraction(state: Seed) -> tuple[float, Seed]:
    return _bits_of(state + _STEP) / (1 << 53), state + _STEP


@compiled
def random_below(table: Table, limit: int) -> int:
    draw, table.rng = draw_below(table.rng, limit)
    return draw


@compiled
def random_fraction(table: Table) -> float:
    fraction, table.rng = draw_fraction(table.rng)
    return fraction


@compiled
def random_member(table: Table, bits: int) -> int:
    return nth(bits, random_below(table, count(bits)))
