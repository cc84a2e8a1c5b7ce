"""The layout of tables, and observations written past the caches."""

import pickle

import numpy as np
import pytest

from bluke_env import Rules
from bluke_env.engine.memory import new_stage
from bluke_env.engine.state import CACHE_LINE, TABLE
from helpers import random_game
from test_batch import started


def test_tables_begin_cache_lines_and_span_an_odd_number():
    assert started(3).records.ctypes.data % CACHE_LINE == 0
    assert TABLE.itemsize % (2 * CACHE_LINE) == CACHE_LINE


@pytest.mark.parametrize("encoder", ["compact", "history", "planes"])
def test_streaming_writes_the_same_rows_and_nothing_else_at_any_alignment(encoder):
    batch = started(5, encoder=encoder, num_players=[2, 3, 4], canonical_suits=True, stagger=True)
    for _ in range(12):
        step = batch.step(batch.random_actions())
    records = batch.records.copy()
    for count in (1, 5):
        expected = step.observation[:count].reshape(count, -1)
        memory = np.empty(expected.size + 3 * CACHE_LINE, np.int8)
        for start in range(CACHE_LINE, 2 * CACHE_LINE):
            memory[:] = 7
            out = memory[start : start + expected.size].reshape(expected.shape)
            batch.encoder._stream(records, np.arange(count), step.seat, True, out, new_stage(out))
            np.testing.assert_array_equal(out, expected)
            assert np.count_nonzero(memory == 7) == 3 * CACHE_LINE


def test_a_batch_too_large_for_the_caches_shows_what_observe_does():
    batch = started(5001, encoder="history", threads=2)
    for _ in range(8):
        step = batch.step(batch.random_actions())
    np.testing.assert_array_equal(step.observation, batch.observe(step.seat))


def test_a_game_pickled_with_another_layout_plays_on():
    game = random_game(Rules(hand_sizes=[2, 3]), seed=0, moves=18)
    old, names = game.clone(), sorted(set(TABLE.names) - {"padding"})
    wide = [(name, np.uint64 if name in ("seed", "rng") else np.int64, TABLE[name].shape) for name in names]
    old._tables = game._tables[names].astype(wide)
    loaded = pickle.loads(pickle.dumps(old))
    while not game.is_over:
        assert loaded.view(loaded.to_act) == game.view(game.to_act)
        action = game.legal_actions[-1]
        assert loaded.apply(action) == game.apply(action)
