"""Play against `heuristic` on one core: the vector view and the tournament."""

from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np

from bluke_agents.arena.tournament import tournament
from bluke_agents.speed.timing import Figure, Work, rates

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
    result = tournament(["heuristic", "random"], deals=256, workers=1)
    return sum(pair["deals"] for pair in result["pairs"]) * result["rules"]["num_players"]
