"""The benchmark suite. Any change to its tasks, deals or opponent makes a new version."""

import hashlib
import importlib.metadata
import platform
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from bluke_agents.arena.evaluation import duel, summarize
from bluke_agents.arena.matches import Results
from bluke_agents.specs import make_agent, versioned_name
from bluke_env import Rules, __version__
from bluke_env.kernel import RULES_VERSION

SUITE = "bluke-suite-v0"
RESULT_FORMAT = 1
OPPONENT = "montecarlo:worlds=64"
SEED = 0xB10CE


@dataclass(frozen=True)
class Task:
    name: str
    rules: Rules
    deals: int


TASKS = tuple(
    task
    for players, match_deals in ((2, 60), (3, 30), (4, 20))
    for task in (
        Task(f"small-{players}p", Rules(players, hand_sizes=[3], ranks_per_suit=4), 2400 // players),
        Task(f"hand-{players}p", Rules(players, hand_sizes=[7]), 1800 // players),
        Task(f"match-{players}p", Rules(players), match_deals),
    )
)


def run_task(spec: str, task: Task, advance: Callable[[int], None]) -> dict[str, Any]:
    """`advance` hears of each batch's moves."""
    batches = []
    for batch in duel(spec, OPPONENT, task.rules, task.deals, SEED):
        batches.append(batch)
        advance(len(batch.scores) * task.rules.num_moves)
    figures = asdict(summarize(Results.joined(batches), spec, OPPONENT, SEED))
    return {"task": task.name, "rules": asdict(task.rules), **figures}


def provenance(spec: str) -> dict[str, Any]:
    """What someone needs to repeat a result."""
    weights: Path | None = getattr(make_agent(spec), "weights_file", None)
    packages = ("numpy", "numba", "torch")
    return {
        "format_version": RESULT_FORMAT,
        "suite": SUITE,
        "agent": spec,
        "agent_version": versioned_name(spec),
        "weights_sha256": weights and hashlib.sha256(weights.read_bytes()).hexdigest(),
        "versions": {
            "rules": RULES_VERSION,
            "python": platform.python_version(),
            "bluke": __version__,
            **{name: importlib.metadata.version(name) for name in packages},
        },
        "machine": platform.machine(),
    }
