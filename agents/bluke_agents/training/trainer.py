"""The state of training, and one update of it. Files, clocks and displays are `session`'s."""

import copy
import math
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from bluke_agents.networks.network import Network, new_network
from bluke_agents.networks.tensors import one_torch_thread
from bluke_agents.networks.weights import load_tensors, load_weights, tensors_of
from bluke_agents.players.network_agent import NetworkAgent
from bluke_agents.training.algorithms.base import Setup
from bluke_agents.training.hardware import Hardware
from bluke_agents.training.optimizer import Figures, Optimizer
from bluke_agents.training.ranks import Ranks
from bluke_agents.training.rollouts.league import League
from bluke_agents.training.rollouts.self_play import SelfPlay
from bluke_agents.training.runs.components import Parts
from bluke_agents.training.runs.config import TrainConfig
from bluke_env import BlukeError

_OPTIMIZERS = Optimizer | torch.optim.Optimizer


class DivergedError(BlukeError):
    """A gradient or a weight is no longer finite."""


class Trainer:
    """With `fresh=False`, the weights are left for `load_state` to fill. `first` stands in for `init`."""

    def __init__(
        self,
        config: TrainConfig,
        ranks: Ranks,
        fresh: bool = True,
        parts: Parts | None = None,
        first: Network | None = None,
    ) -> None:
        self.config, self.ranks, self.updates = config, ranks, 0
        parts = parts or Parts()
        if first is None and fresh and config.init is not None:
            first = load_weights(config.init, parts.network, parts.encoder)
        if first is None:
            encoder, body_maker = parts.encoder_named(config.encoder), parts.body_maker(config.network)
            first = new_network(config.shape, encoder, body_maker, config.seed)
        self.network = first.to(ranks.device)
        self.network.sees_scores, self.network.temperature = config.reward == "win", 0.0

        self._hardware = Hardware(config, ranks)
        setup = Setup(self.network, config, partial(Optimizer, config=config, hardware=self._hardware))
        with self._hardware.seeded(config.seed):
            self.algorithm = parts.algorithm_named(config.algorithm)(setup)
        # A user's body or algorithm may have drawn from generators that we do not seed.
        for module in self._kept(nn.Module).values():
            load_tensors(module, ranks.share(partial(_tensors_on_cpu, module)))
        self.league = League(config, parts)
        self.self_play = SelfPlay(self.algorithm, self.league, self._hardware)

    def update(self, progress: float) -> Figures:
        """Play a hand at every table and learn from it. Returns this rank's figures."""
        rng = np.random.default_rng([self.config.seed, self.ranks.rank, self.updates])
        with one_torch_thread(), self._hardware.seeded(int(rng.integers(2**63))):
            self.league.keep_snapshot(self.agent().network, self.updates)
            batch, played = self.self_play.play(self.updates, rng)
            learned = _checked_figures(self.algorithm.update(batch, progress))
        self.updates += 1
        return learned | played

    def agent(self) -> NetworkAgent:
        agent = self.algorithm.agent()
        if not isinstance(agent, NetworkAgent):
            raise BlukeError(f"an algorithm's agent() must return a NetworkAgent, not {type(agent).__name__}")
        agent.network.temperature = agent.temperature
        return agent

    def state(self) -> dict[str, Any]:
        """All that `load_state` needs to go on exactly. Every rank must call this together."""
        modules = self._kept(nn.Module)
        if not all(each.isfinite().all() for module in modules.values() for each in module.parameters()):
            raise DivergedError("training diverged: a weight is NaN or infinite")
        matches, own_states = zip(
            *self.ranks.gather((self.self_play.matches(), self.algorithm.state())), strict=True
        )
        return {
            "updates": self.updates,
            "modules": {name: tensors_of(module) for name, module in modules.items()},
            "optimizers": {name: each.state_dict() for name, each in self._kept(_OPTIMIZERS).items()},
            "algorithm": list(own_states),
            "snapshots": {number: tensors_of(each) for number, each in self.league.snapshots.items()},
            "matches": torch.from_numpy(np.stack(matches)),
        }

    def load_state(self, state: dict[str, Any]) -> None:
        self.updates = state["updates"]
        if self._kept(nn.Module | _OPTIMIZERS).keys() != state["modules"].keys() | state["optimizers"].keys():
            raise BlukeError("the algorithm does not have the networks and optimizers that the run saved")
        for name, module in self._kept(nn.Module).items():
            load_tensors(module, state["modules"][name])
        for name, optimizer in self._kept(_OPTIMIZERS).items():
            optimizer.load_state_dict(state["optimizers"][name])
        self.algorithm.load_state(state["algorithm"][self.ranks.rank % len(state["algorithm"])])
        for number, tensors in state["snapshots"].items():
            self.league.snapshots[number] = copy.deepcopy(self.agent().network)
            load_tensors(self.league.snapshots[number], tensors)
        # A rank that the run did not have before keeps its own first matches.
        if self.ranks.rank < len(state["matches"]):
            self.self_play.take_up(state["matches"][self.ranks.rank].numpy())

    def _kept(self, kind: Any) -> dict[str, Any]:
        return {name: each for name, each in vars(self.algorithm).items() if isinstance(each, kind)}


def _tensors_on_cpu(module: nn.Module) -> dict[str, torch.Tensor]:
    return {name: tensor.cpu() for name, tensor in tensors_of(module).items()}


def _checked_figures(figures: Any) -> Figures:
    try:
        numbers = {str(name): float(value) for name, value in figures.items()}
    except (AttributeError, TypeError, ValueError):
        raise BlukeError(f"an algorithm's update() must return a dict of numbers, not {figures!r}") from None
    for name, value in numbers.items():
        if not math.isfinite(value):
            raise DivergedError(f"training diverged: {name} is NaN or infinite")
    return numbers
