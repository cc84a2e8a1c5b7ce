"""The benchmark suites. Any change to a suite's tasks, deals or opponents makes a new version."""

import hashlib
import importlib.metadata
import platform
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Self

from bluke_agents.arena.evaluation import Evaluation, duel, summarize
from bluke_agents.arena.exploitability import BEST_RESPONSE, exploitability
from bluke_agents.arena.matches import Results
from bluke_agents.arena.statistics import Entry
from bluke_agents.players.base import SLIPS
from bluke_agents.players.specs import make_agent, versioned_name
from bluke_env import Rules, __version__
from bluke_env.engine.state import RULES_VERSION

RESULT_FORMAT = 1

# Those of v0.
SUITE = "bluke-suite-v0"
OPPONENT = "montecarlo:worlds=64"
SEED = 0xB10CE

_SEED_V1 = 0xB10CE1


@dataclass(frozen=True)
class Task:
    name: str
    rules: Rules
    deals: int
    opponent: str = OPPONENT
    seed: int = SEED

    @property
    def is_exact(self) -> bool:
        return self.opponent == BEST_RESPONSE

    @property
    def work(self) -> int:
        """For a progress bar: moves in one rotation of the seats, or as many as would take about as long."""
        return 10_000 * len(self.rules.deck) if self.is_exact else self.deals * self.rules.num_moves

    def shortened(self, fraction: float) -> Self:
        return self if self.is_exact else replace(self, deals=max(round(fraction * self.deals), 2))


TASKS = tuple(
    task
    for players, match_deals in ((2, 60), (3, 30), (4, 20))
    for task in (
        Task(f"small-{players}p", Rules(players, hand_sizes=[3], ranks_per_suit=4), 2400 // players),
        Task(f"hand-{players}p", Rules(players, hand_sizes=[7]), 1800 // players),
        Task(f"match-{players}p", Rules(players), match_deals),
    )
)
SUITES = {
    SUITE: TASKS,
    "bluke-suite-v1": (
        Task("match-2p", Rules(2), 800, "ppo-v0", _SEED_V1),
        Task("match-3p", Rules(3), 400, "ppo-v0", _SEED_V1),
        Task("match-4p", Rules(4), 300, "ppo-v0", _SEED_V1),
        Task("style-2p", Rules(2, hand_sizes=[11, 9, 7, 5, 3]), 400, OPPONENT, _SEED_V1),
        Task("deck-3p", Rules(3, hand_sizes=[8, 6, 4, 2], ranks_per_suit=7), 200, OPPONENT, _SEED_V1),
        Task("exact-2p", Rules(2, hand_sizes=[2]), 0, BEST_RESPONSE),
    ),
}


def obstacle(spec: str, task: Task) -> str | None:
    """Why the agent cannot take the task, if it cannot."""
    if task.is_exact:
        agent = make_agent(spec)
        if not hasattr(agent, "probabilities") or hasattr(agent, "new_match"):
            return "it needs an agent with probabilities(view) and without new_match"
    return None


def run_task(spec: str, task: Task, advance: Callable[[int], None]) -> Entry:
    """`advance` hears of each part of the task's `work`."""
    figures = (_solve if task.is_exact else _play)(spec, task, advance)
    return {"task": task.name, "rules": asdict(task.rules), **figures}


def _play(spec: str, task: Task, advance: Callable[[int], None]) -> Entry:
    batches = []
    for batch in duel(spec, task.opponent, task.rules, task.deals, task.seed):
        batches.append(batch)
        advance(len(batch.scores) * task.rules.num_moves)
    return asdict(summarize(Results.joined(batches), spec, task.opponent, task.seed))


def _solve(spec: str, task: Task, advance: Callable[[int], None]) -> Entry:
    """It has the keys of a played task, with None for what only play can tell."""
    gain = exploitability(spec, task.rules, lambda: advance(task.work // len(task.rules.deck)))
    return {
        **dict.fromkeys(field.name for field in fields(Evaluation)),
        **{side + kind: 0 for side in ("", "against_") for kind in SLIPS},
        "agent": spec,
        "agent_version": versioned_name(spec),
        "against": task.opponent,
        "against_version": task.opponent,
        "players": task.rules.num_players,
        "deals": task.deals,
        "margin": -gain,
        "margin_ci95": (-gain, -gain),
        "exploitability": gain,
    }


def provenance(spec: str, suite: str = SUITE) -> Entry:
    """What someone needs to repeat a result."""
    weights: Path | None = getattr(make_agent(spec), "weights_file", None)
    packages = ("numpy", "numba", "torch")
    return {
        "format_version": RESULT_FORMAT,
        "suite": suite,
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
