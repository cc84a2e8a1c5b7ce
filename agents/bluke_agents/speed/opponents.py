"""Play against `heuristic` on one core: the vector view, the tournament and records."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from bluke_agents.arena.evaluation import evaluate
from bluke_agents.arena.tournament import tournament
from bluke_agents.speed.timing import Figure, Work, rates

_TABLES = 256


def opponent_figures(seconds: float) -> Iterator[Figure]:
    native, synchronous = rates(seconds, _vector_loop("vector_entry_point"), _vector_loop("sync"))
    yield Figure(f"make_vec, {_TABLES} tables", native, "steps/s", "SyncVectorEnv", synchronous)
    yield Figure("Tournament, heuristic and random", rates(seconds, _tournament)[0], "matches/s")
    with tempfile.TemporaryDirectory() as folder:
        saving, plain = rates(seconds, partial(_evaluation, Path(folder, "games.jsonl")), _evaluation)
    yield Figure("Writing the record of a match of 4 players", 1e3 / saving - 1e3 / plain, "ms")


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


def _evaluation(records: Path | None = None) -> int:
    result = evaluate("heuristic", deals=64, workers=1, records=records)
    return result.deals * result.players
