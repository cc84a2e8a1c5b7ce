"""What a learning algorithm is. Self-play, the league, ranks, checkpoints and ratings are the trainer's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from bluke_agents.networks.decisions import Decisions
from bluke_agents.networks.network import Network, Outputs
from bluke_agents.players.base import Player
from bluke_agents.players.network_agent import NetworkAgent
from bluke_agents.training.batch import Batch
from bluke_agents.training.optimizer import Figures, Optimizer
from bluke_agents.training.runs.config import TrainConfig
from bluke_env import BlukeError
from bluke_env.engine.cards import NUM_CARDS


@dataclass(frozen=True)
class Setup:
    """What the trainer gives an algorithm."""

    network: Network
    config: TrainConfig
    new_optimizer: Callable[[nn.Module], Optimizer]
    teacher: Player | None = None  # for an algorithm that has `teacher` among its settings


class Algorithm(ABC):
    """Write `update`. What you keep in attributes is saved and restored for you.

    While it runs, the global generators of torch, NumPy and `random` are seeded from the run's seed, the
    rank and the update.
    """

    settings: ClassVar[tuple[str, ...]] = ()
    """Those of PPO's config keys that it reads, and `teacher`."""
    defaults: ClassVar[Mapping[str, Any]] = {}
    """Values for config keys, where the usual ones do not suit it."""
    options: Mapping[str, float] = {}
    """Numbers of its own, which `algorithm_options` overrides."""
    limits: ClassVar[Mapping[str, tuple[float, float]]] = {}
    """The least and the most for any of them."""
    uses_critic: ClassVar[bool] = True
    """If false, a batch has no `values` or `open_hands`."""
    trains_forecast: ClassVar[bool] = True
    """Whether the forecast is trained after an update that does not call `side_losses`."""
    is_thread_safe: ClassVar[bool] = False
    """Whether its losses and `explore` may be called at the same time."""

    def __init_subclass__(cls) -> None:
        """A subclass may draw random numbers where its parent did not."""
        cls.is_thread_safe = vars(cls).get("is_thread_safe", False)

    def __init__(self, setup: Setup) -> None:
        self.network, self.config = setup.network, setup.config
        self.options = {**self.options, **setup.config.algorithm_options}
        for name, (least, most) in self.limits.items():
            if not least <= self.options[name] <= most:
                raise BlukeError(
                    f"the option {name} must be from {least:,} to {most:,}, not {self.options[name]}"
                )
        self.used_side_losses = False
        self.optimizer = setup.new_optimizer(self.network)

    @abstractmethod
    def update(self, batch: Batch, progress: float) -> Figures:
        """Learn from a batch, `progress` of the way from 0 to 1 through the run. Returns figures to log."""

    @property
    def serves_memory(self) -> bool:
        """Whether it can train a recurrent body. Self-play keeps the states of `network` alone."""
        return not any(isinstance(each, Network) and each is not self.network for each in vars(self).values())

    def explore(self, decisions: Decisions, outputs: Outputs, lots: Tensor) -> Tensor:
        """`[row, choice]`: the log-probabilities by which self-play draws its moves."""
        return outputs.log_policy

    def agent(self) -> NetworkAgent:
        """The policy that is rated, and saved as the run's weights."""
        return NetworkAgent(weights=self.network)

    def state(self) -> dict[str, Any]:
        """What this rank needs to resume exactly and no attribute saves, such as a library's object."""
        return {}

    def load_state(self, state: dict[str, Any]) -> None:  # noqa: B027 (most algorithms have none)
        """Take up what `state` returned."""

    def train_forecast(self, batch: Batch, progress: float) -> Figures:
        """The trainer calls this after an update that left out `side_losses`."""

        def loss(batch: Batch) -> dict[str, Tensor]:
            total, losses = self.side_losses(self.network, self.network(batch.decisions), batch)
            return {"loss": total, **losses}

        figures = self.optimizer.descend(loss, batch, progress=progress)
        return {name: value for name, value in figures.items() if name.endswith("_loss")}

    def side_losses(
        self, network: Network, outputs: Outputs, batch: Batch, weights: Tensor | None = None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The supervised losses, weighted and summed, and then by name. Good bids rest on them."""
        self.used_side_losses = True
        weights = torch.ones_like(batch.outcomes) if weights is None else weights
        surprise = functional.nll_loss(outputs.log_forecast, batch.further_tricks, reduction="none")
        losses = {"forecast_loss": (weights * surprise).mean()}
        emphasis = torch.where(batch.decisions.is_bid, self.config.bid_forecast_factor, 1.0)
        total = self.config.forecast_weight * (emphasis * weights * surprise).mean()
        if self.config.belief_weight:
            # The belief is costly to score and quick to learn, so a part of each minibatch is enough.
            part = -(-batch.size // 4)
            slots = torch.arange(NUM_CARDS, device=batch.holders.device)
            unseen, held = (batch.holders[:part, :, None] >> slots & 1).float().tensor_split([1], dim=1)
            belief = network.belief(outputs.features[:part])
            losses["belief_loss"] = functional.binary_cross_entropy_with_logits(
                belief, held, unseen * weights[:part, None, None]
            )
            total = total + self.config.belief_weight * losses["belief_loss"]
        return total, losses
