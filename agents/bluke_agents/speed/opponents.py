"""Play against `heuristic` on one core: the vector view and the tournament."""

from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np

from bluke_agents.arena.standings import summarize_tournament
from bluke_agents.arena.tournament import Tournament
from bluke_agents.speed.timing import Figure, Work, rates
from bluke_env import Rules

_TABLES = 256


def opponent_figures(seconds: float) -> Iterator[Figure]:
    native, synchronous = rates(seconds, _vector_loop("vector_entry_point"), _vector_loop("sync"))
    yield Figure(f"make_vec, {_TABLES} tables", native, "steps/s", "SyncVectorEnv", synchronous)
    yield Figure("Tournament, heuristic and random", rates(seconds, _tournament)[0], "matches/s")


def _vector_loop(mode: str) -> Work:
    envs = gymnasium.make_vec("Bluke-v0", _TABLES, mode, opponents="heuristic")
    rng = np.random.default_rng(0)
    info: dict[str, Any] = envs.reset(seed=0)[1]

    def step() -> int:
        nonlocal info
        masks = info["action_mask"]
        info = envs.step((masks * (1 + rng.random(masks.shape, np.float32))).argmax(1))[4]
        return _TABLES

    return step


def _tournament() -> int:
    tournament = Tournament(["heuristic", "random"], Rules(), deals=256)
    tournament.play(workers=1)
    summarize_tournament(tournament)
    return tournament.total_deal_sets * tournament.rules.num_players
