"""Random legal moves on one core, with 4 players, counting player decisions."""

import itertools
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import pettingzoo

import bluke_env
from bluke_agents.speed.timing import Figure, Work, beside_peer
from bluke_env.engine.batch import play_random_matches
from bluke_env.errors import import_extra
from bluke_env.rules import blank_table

_UNIT = "decisions/s"
_OH_HELL = {"players": 4, "num_tricks_fixed": 7}
_OH_HELL_DECISIONS = 4 + 4 * 7


def stepping_figures(seconds: float) -> Iterator[Figure]:
    aec = _aec_loop(bluke_env.env())
    yield beside_peer(
        "AEC loop with observations", _UNIT, aec, "PettingZoo tictactoe_v3", _tictactoe, seconds
    )
    for tables in (1024, 100_000):
        name = f"BatchEnv({tables}, copy=False)"
        yield beside_peer(name, _UNIT, batch_loop(tables), "OpenSpiel oh_hell, Python", _oh_hell, seconds)
    yield beside_peer(
        "Compiled playouts", _UNIT, _playouts(), "OpenSpiel oh_hell, C++", _oh_hell_bots, seconds
    )


def _aec_loop(env: Any) -> Work:
    rng = random.Random(0)
    env.reset(seed=0)

    def episode() -> int:
        env.reset()
        decisions = 0
        for _ in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                env.step(rng.choice(observation["action_mask"].nonzero()[0].tolist()))
                decisions += 1
        return decisions

    return episode


def batch_loop(tables: int, threads: int = 1) -> Work:
    env = bluke_env.BatchEnv(tables, seed=0, copy=False, threads=threads)
    env.reset()

    def step() -> int:
        env.step(env.random_actions())
        return tables

    return step


def _playouts() -> Work:
    table, starts = blank_table(bluke_env.Rules()), itertools.count(step=100)
    return lambda: play_random_matches(table, np.arange(100, dtype=np.uint64) + np.uint64(next(starts)))


def _tictactoe() -> Work:
    import_extra("pygame", "speed")
    return _aec_loop(pettingzoo.make("aec", "classic/tictactoe-v3"))


def _oh_hell() -> Work:
    pyspiel = import_extra("pyspiel", "speed")
    game, rng = pyspiel.load_game("oh_hell", _OH_HELL), random.Random(0)
    observer = import_extra("open_spiel.python.observation", "speed").make_observation(
        game,
        pyspiel.IIGObservationType(perfect_recall=True),  # the only kind that oh_hell has
    )

    def episode() -> int:
        state = game.new_initial_state()
        while not state.is_terminal():
            if not state.is_chance_node():
                observer.set_from(state, state.current_player())
            state.apply_action(rng.choice(state.legal_actions()))
        return _OH_HELL_DECISIONS

    return episode


def _oh_hell_bots() -> Work:
    pyspiel = import_extra("pyspiel", "speed")
    game, seeds = pyspiel.load_game("oh_hell", _OH_HELL), itertools.count()
    bots = [pyspiel.make_uniform_random_bot(seat, seat) for seat in range(4)]

    def episodes() -> int:
        for seed in itertools.islice(seeds, 20):
            pyspiel.evaluate_bots(game.new_initial_state(), bots, seed)
        return 20 * _OH_HELL_DECISIONS

    return episodes
