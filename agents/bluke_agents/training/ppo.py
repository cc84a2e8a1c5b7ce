"""The PPO update."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bluke_agents.learning.decisions import CARD, Decisions
from bluke_agents.learning.features import FEATURES
from bluke_agents.learning.network import Network
from bluke_agents.learning.precision import mixed_precision
from bluke_agents.training.config import TrainConfig
from bluke_agents.training.muon import Muon
from bluke_agents.training.ranks import Ranks
from bluke_agents.training.rollout import Batch
from bluke_env import BlukeError
from bluke_env.engine.cards import NUM_CARDS
from bluke_env.engine.state import Array

_WARM_UP = 0.02  # of the run
_UNSEEN = slice(FEATURES.offsets().unseen, FEATURES.offsets().unseen + NUM_CARDS)


class DivergedError(BlukeError):
    """The gradient is no longer finite."""


class Learner:
    """A network with its optimizers."""

    def __init__(self, network: Network, config: TrainConfig, ranks: Ranks, bfloat16: bool) -> None:
        self.network, self._config, self._ranks, self._bfloat16 = network, config, ranks, bfloat16
        layers = (network.embed, *network.layers, network.critic[0], network.critic[2])
        matrices: list[Any] = [layer.weight for layer in layers]
        others = [each for each in network.parameters() if not any(each is matrix for matrix in matrices)]
        self.optimizers = (
            torch.optim.Adam(others, betas=(0.9, 0.99), fused=True),
            Muon(matrices, config.weight_decay, torch.bfloat16 if bfloat16 else torch.float32),
        )

    def update(self, batch: Batch, progress: float, rng: np.random.Generator) -> dict[str, float]:
        """Learn from one batch, `progress` of the way through the run. Returns the figures to log."""
        config = self._config
        learning_rate = _between(config.learning_rate, config.final_learning_rate, progress)
        learning_rate *= min(0.1 + progress / _WARM_UP, 1.0)
        entropy_weight = _between(config.entropy_weight, config.final_entropy_weight, progress)
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = learning_rate

        figures: dict[str, list[Tensor]] = defaultdict(list)
        for _ in range(config.epochs):
            for picked in _minibatches(len(batch.advantages), config.minibatches, rng):
                self.network.zero_grad(set_to_none=False)
                if len(picked):
                    losses = self._losses(batch, picked)
                    loss = (
                        losses["policy_loss"]
                        - entropy_weight * losses["weighted_entropy"]
                        + config.value_weight * losses["value_loss"]
                        + config.forecast_weight * losses["forecast_loss"]
                        + config.belief_weight * losses["belief_loss"]
                    )
                    loss.backward()
                    for name, value in losses.items():
                        figures[name].append(value.detach())
                figures["gradient_norm"].append(self._step())
        means = {name: torch.stack(values).mean().item() for name, values in figures.items()}
        return means | {"learning_rate": learning_rate, "entropy_weight": entropy_weight}

    def _losses(self, batch: Batch, picked: Array) -> dict[str, Tensor]:
        network, moves, clip = self.network, batch.moves, self._config.clip

        def take(array: Array) -> Tensor:
            return network.on_device(array.take(picked, axis=0))

        decisions = Decisions(*(array.take(picked, axis=0) for array in batch.decisions))
        # The belief is costly to score and quick to learn, so a part of each minibatch is enough.
        part = -(-len(picked) // 4) if self._config.belief_weight else 1
        with mixed_precision(self._ranks.device, self._bfloat16):
            log_policy, log_forecast, hidden = network(decisions)
            values = network.value(hidden, take(moves.open_hands))
            belief = network.belief(hidden[:part])

        advantages = take(batch.advantages)
        returns = take(moves.values) + advantages
        advantages = advantages / (float(batch.advantages.std()) + 1e-3)
        log_ratio = log_policy.gather(1, take(moves.choices)[:, None]).squeeze(1) - take(
            moves.log_probabilities
        )
        ratio = log_ratio.clamp(max=10).exp()
        unseen = network.on_device(decisions.features[:part, None, _UNSEEN]).float()
        holders = network.on_device(moves.holders.take(picked[:part], axis=0)).float()
        entropies = -(log_policy.softmax(1) * log_policy).sum(1)
        bonus_factors = torch.where(
            network.on_device(decisions.kinds) == CARD, 1, self._config.bid_entropy_factor
        )
        return {
            "policy_loss": -torch.min(
                ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages
            ).mean(),
            "entropy": entropies.mean(),
            "weighted_entropy": (bonus_factors * entropies).mean(),
            "value_loss": functional.mse_loss(values, returns),
            "forecast_loss": functional.nll_loss(log_forecast, take(batch.further_tricks)),
            "belief_loss": functional.binary_cross_entropy_with_logits(belief, holders, unseen),
            "approximate_kl": (ratio - 1 - log_ratio).mean(),
            "clip_fraction": ((ratio - 1).abs() > clip).float().mean(),
        }

    def _step(self) -> Tensor:
        parameters = list(self.network.parameters())
        for parameter in parameters:
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
        self._ranks.average_gradients(parameters)
        norm = torch.nn.utils.clip_grad_norm_(parameters, self._config.max_grad_norm, foreach=True)
        if not norm.isfinite():
            raise DivergedError("training diverged: the gradient is NaN or infinite")
        for optimizer in self.optimizers:
            optimizer.step()
        return norm


def _between(start: float, end: float, progress: float) -> float:
    return start + progress * (end - start)


def _minibatches(count: int, minibatches: int, rng: np.random.Generator) -> list[Array]:
    """Always `minibatches` of them, so that all ranks step together.

    Large ones are topped up with repeats to a round size, for the reason that `padded_length` gives.
    """
    order = rng.permutation(count)
    if count >= 512 * minibatches:
        order = np.resize(order, -(-count // (64 * minibatches)) * 64 * minibatches)
    return np.array_split(order, minibatches)
