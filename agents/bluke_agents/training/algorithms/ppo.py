"""The PPO update."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter, functional

from bluke_agents.learning.decisions import CARD
from bluke_agents.learning.network import Network
from bluke_agents.learning.precision import mixed_precision
from bluke_agents.training.config import TrainConfig
from bluke_agents.training.minibatches import Minibatch, minibatches
from bluke_agents.training.muon import Muon
from bluke_agents.training.ranks import Ranks
from bluke_agents.training.rollout import Batch
from bluke_env import BlukeError
from bluke_env.kernel import NUM_CARDS, SLOTS

_WARM_UP = 0.02  # of the run
_UNSEEN = slice(SLOTS.offsets().unseen, SLOTS.offsets().unseen + NUM_CARDS)


class DivergedError(BlukeError):
    """The gradient is no longer finite."""


class Learner:
    """A network with its optimizers."""

    def __init__(self, network: Network, config: TrainConfig, ranks: Ranks, bfloat16: bool) -> None:
        self.network, self._config, self._ranks, self._bfloat16 = network, config, ranks, bfloat16
        for parameter in network.parameters():
            parameter.grad = torch.zeros_like(parameter)  # an empty minibatch must have one to average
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
        parameters = list(self.network.parameters())
        upcoming = minibatches(batch, config, rng)
        minibatch = next(upcoming, None)
        while minibatch is not None:
            self.network.zero_grad(set_to_none=False)
            if len(minibatch.advantages):
                losses = self._losses(minibatch, advantage_scale=float(batch.advantages.std()) + 1e-3)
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
            # Gathering the next minibatch fills the wait for the other ranks.
            with self._ranks.averaging_gradients(parameters):
                minibatch = next(upcoming, None)
            figures["gradient_norm"].append(self._step(parameters))
        means = {name: torch.stack(values).mean().item() for name, values in figures.items()}
        return means | {"learning_rate": learning_rate, "entropy_weight": entropy_weight}

    def _losses(self, minibatch: Minibatch, advantage_scale: float) -> dict[str, Tensor]:
        decisions, moves = minibatch.decisions, minibatch.moves
        network, on_device, clip = self.network, self.network.on_device, self._config.clip
        # The belief is costly to score and quick to learn, so a part of each minibatch is enough.
        part = -(-len(minibatch.advantages) // 4) if self._config.belief_weight else 1
        with mixed_precision(self._ranks.device, self._bfloat16):
            log_policy, log_forecast, hidden = network(decisions)
            values = network.value(hidden, on_device(moves.open_hands))
            belief = network.belief(hidden[:part])

        advantages = on_device(minibatch.advantages)
        returns = on_device(moves.values) + advantages
        advantages = advantages / advantage_scale
        log_probabilities = log_policy.gather(1, on_device(moves.choices)[:, None]).squeeze(1)
        log_ratio = log_probabilities - on_device(moves.log_probabilities)
        ratio = log_ratio.clamp(max=10).exp()
        unseen = on_device(decisions.features[:part, None, _UNSEEN]).float()
        holders = on_device(moves.holders[:part]).float()
        entropies = -(log_policy.softmax(1) * log_policy).sum(1)
        bonus_factors = torch.where(on_device(decisions.kinds) == CARD, 1, self._config.bid_entropy_factor)
        return {
            "policy_loss": -torch.min(
                ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages
            ).mean(),
            "entropy": entropies.mean(),
            "weighted_entropy": (bonus_factors * entropies).mean(),
            "value_loss": functional.mse_loss(values, returns),
            "forecast_loss": functional.nll_loss(log_forecast, on_device(minibatch.further_tricks)),
            "belief_loss": functional.binary_cross_entropy_with_logits(belief, holders, unseen),
            "approximate_kl": (ratio - 1 - log_ratio).mean(),
            "clip_fraction": ((ratio - 1).abs() > clip).float().mean(),
        }

    def _step(self, parameters: list[Parameter]) -> Tensor:
        norm = torch.nn.utils.clip_grad_norm_(parameters, self._config.max_grad_norm, foreach=True)
        if not norm.isfinite():
            raise DivergedError("training diverged: the gradient is NaN or infinite")
        for optimizer in self.optimizers:
            optimizer.step()
        return norm


def _between(start: float, end: float, progress: float) -> float:
    return start + progress * (end - start)
