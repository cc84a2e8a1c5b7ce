"""All that a run needs to go on exactly: taking it from the algorithm and the tables, and putting it back."""

import copy
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from bluke_agents.networks.weights import check_versions, load_tensors, tensors_of, versions_of
from bluke_agents.training.algorithms.base import Algorithm
from bluke_agents.training.optimizer import DivergedError, Optimizer
from bluke_agents.training.ranks import Ranks
from bluke_agents.training.rollouts.self_play import SelfPlay
from bluke_agents.training.runs.folder import CHECKPOINT_FORMAT, Row
from bluke_agents.training.runs.setup import RunSetup
from bluke_env import BlukeError

_OPTIMIZERS = Optimizer | torch.optim.Optimizer


@dataclass
class Counters:
    seconds: float = 0.0
    choices: int = 0
    best_rating: float = float("-inf")
    unrated: Row | None = None  # the last row, if its rating was interrupted


def equalize(algorithm: Algorithm, ranks: Ranks) -> None:
    """A user's body or algorithm may have drawn from generators that we do not seed."""
    for module in _kept(algorithm, nn.Module).values():
        load_tensors(module, ranks.share(partial(_tensors_on_cpu, module)))


def checkpoint_of(
    setup: RunSetup, play: SelfPlay, ranks: Ranks, updates: int, counters: Counters
) -> dict[str, Any]:
    """Every rank must call this together."""
    algorithm, modules = play.algorithm, _kept(play.algorithm, nn.Module)
    if not all(each.isfinite().all() for module in modules.values() for each in module.parameters()):
        raise DivergedError("training diverged: a weight is NaN or infinite")
    matches, own_states = zip(*ranks.gather((play.matches(), algorithm.state())), strict=True)
    state = {
        "updates": updates,
        "modules": {name: tensors_of(module) for name, module in modules.items()},
        "optimizers": {name: each.state_dict() for name, each in _kept(algorithm, _OPTIMIZERS).items()},
        "algorithm": list(own_states),
        "snapshots": {number: tensors_of(each) for number, each in play.league.snapshots.items()},
        "matches": torch.from_numpy(np.stack(matches)),
    }
    settings = {"config": setup.config.model_dump(), "file_settings": setup.file_settings}
    return {"trainer": state, "tally": asdict(counters), **settings, **_versions(setup)}


def restore(setup: RunSetup, play: SelfPlay, ranks: Ranks) -> tuple[int, Counters]:
    """Returns the updates made so far, and the other counters."""
    assert setup.checkpoint is not None
    algorithm, state = play.algorithm, setup.checkpoint["trainer"]
    try:
        check_versions(setup.checkpoint, _versions(setup))
        if (
            _kept(algorithm, nn.Module | _OPTIMIZERS).keys()
            != state["modules"].keys() | state["optimizers"].keys()
        ):
            raise BlukeError("the algorithm does not have the networks and optimizers that the run saved")
        for name, module in _kept(algorithm, nn.Module).items():
            load_tensors(module, state["modules"][name])
        for name, optimizer in _kept(algorithm, _OPTIMIZERS).items():
            optimizer.load_state_dict(state["optimizers"][name])
        algorithm.load_state(state["algorithm"][ranks.rank % len(state["algorithm"])])
        for number, tensors in state["snapshots"].items():
            play.league.snapshots[number] = copy.deepcopy(algorithm.agent().network)
            load_tensors(play.league.snapshots[number], tensors)
    except BlukeError as error:
        raise BlukeError(f"{setup.folder.checkpoint}: {error}") from None
    # A rank that the run did not have before keeps its own first matches.
    if ranks.rank < len(state["matches"]):
        play.take_up(state["matches"][ranks.rank].numpy())
    return state["updates"], Counters(**setup.checkpoint["tally"])


def _versions(setup: RunSetup) -> dict[str, Any]:
    network = setup.network
    return versions_of(network.encoder) | network.shape.versions() | {"format_version": CHECKPOINT_FORMAT}


def _kept(algorithm: Algorithm, kind: Any) -> dict[str, Any]:
    return {name: each for name, each in vars(algorithm).items() if isinstance(each, kind)}


def _tensors_on_cpu(module: nn.Module) -> dict[str, torch.Tensor]:
    return {name: tensor.cpu() for name, tensor in tensors_of(module).items()}
