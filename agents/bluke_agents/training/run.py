"""`train`: a whole run from Python."""

import copy
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bluke_agents.arena.evaluation import Evaluation, evaluate
from bluke_agents.networks.body import BodyMaker
from bluke_agents.players.network_agent import NetworkAgent
from bluke_agents.training.ranks import joined_ranks
from bluke_agents.training.runs.folder import Row
from bluke_agents.training.runs.setup import DEFAULT_PRESET, Plan, plan_new_run, plan_resumed_run
from bluke_agents.training.session import Session
from bluke_env import BlukeError
from bluke_env.errors import checked_flag
from bluke_env.files import PathLike, user_path

_BASELINES = ("random", "heuristic")


@dataclass(frozen=True)
class Run:
    """`agent` plays the latest weights, on the CPU. `metrics` are the logged rows, which only rank 0 has."""

    agent: NetworkAgent
    folder: Path
    metrics: list[Row] = field(repr=False)


def train(
    config: PathLike = DEFAULT_PRESET,
    out: PathLike | None = None,
    *,
    network: BodyMaker | str | None = None,
    on_update: Callable[[Row], Any] | None = None,
    resume: bool = False,
    **settings: Any,
) -> Run:
    """Train by self-play, as `bluke train` does. `settings` override the preset or TOML file `config`.

    `network(shape)` returns a torch module from observations to features. `on_update(figures)` hears each
    logged row, and a true result saves and stops. Ctrl-C saves, and then raises `KeyboardInterrupt`.
    """
    if not isinstance(config, str | os.PathLike) or not isinstance(out, str | os.PathLike | None):
        raise BlukeError(f"config and out must be names or paths, not {config!r} and {out!r}")
    if on_update is not None and not callable(on_update):
        raise BlukeError(f"on_update must be a function of the logged figures, not {on_update!r}")
    make_plan = plan_resumed_run if checked_flag("resume", resume) else plan_new_run
    with joined_ranks() as ranks:
        plan = make_plan(
            os.fspath(config), settings | {"network": network}, None if out is None else user_path(out), ranks
        )
        session = Session(plan, ranks)
        finished = session.run(lambda _, row: on_update is not None and on_update(row))
    if session.was_interrupted:
        raise KeyboardInterrupt
    agent = trained_agent(session)
    if ranks.writes and finished:
        plan.folder.save_evaluations(list(closing_evaluations(plan, agent)))
    agent.weights_file = plan.folder.weights
    return Run(agent, plan.folder.path, list(plan.folder.read_metrics()) if ranks.writes else [])


def trained_agent(session: Session) -> NetworkAgent:
    return NetworkAgent(weights=copy.deepcopy(session.trainer.agent().network).cpu())


def closing_evaluations(plan: Plan, agent: NetworkAgent) -> Iterator[Evaluation]:
    config = plan.config
    for against in _BASELINES:
        for players in sorted({*config.players}):
            found = evaluate(
                agent, against, deals=config.final_deals, num_players=players, **config.rule_options()
            )
            yield replace(found, agent=str(plan.folder.path), agent_version=str(plan.folder.path))
