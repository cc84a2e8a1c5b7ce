"""Proximal policy optimization (Schulman et al., arXiv 1707.06347)."""

from functools import partial

import torch
from torch import Tensor

from bluke_agents.training.algorithms.base import Algorithm
from bluke_agents.training.batch import Batch
from bluke_agents.training.optimizer import Figures, between
from bluke_agents.training.runs.config import PPO_SETTINGS

_LEAST_PRIORITY = 0.15  # of a row, beside advantages that have a spread of 1


class Ppo(Algorithm):
    is_thread_safe = True
    settings = PPO_SETTINGS

    def update(self, batch: Batch, progress: float) -> Figures:
        returns = batch.returns(self.config.gae_lambda)
        advantages = returns - batch.values
        advantages /= advantages.std(correction=0) + 1e-3
        entropy_weight = between(self.config.entropy_weight, self.config.final_entropy_weight, progress)

        loss = partial(self.loss, entropy_weight=entropy_weight)
        rows, weights = self.prioritize(batch, advantages)
        figures = self.optimizer.descend(
            loss, batch, advantages, returns, weights, rows=rows, progress=progress
        )
        return figures | {"entropy_weight": entropy_weight, "explained_variance": batch.explained_variance()}

    def prioritize(self, batch: Batch, advantages: Tensor) -> tuple[Tensor | None, Tensor]:
        """Rows drawn by priority, and their importance weights. Most plays change little."""
        if self.config.studied_share == 1 or self.network.has_memory:  # which learns from whole hands
            return None, torch.ones_like(advantages)
        priority = advantages.abs() + _LEAST_PRIORITY
        chances = (self.config.studied_share * priority / priority.mean()).clamp(max=1)
        chances = torch.where(batch.decisions.is_bid, 1.0, chances)
        return chances.bernoulli().nonzero()[:, 0], chances.mean() / chances

    def loss(
        self, batch: Batch, advantages: Tensor, returns: Tensor, weights: Tensor, entropy_weight: float
    ) -> dict[str, Tensor]:
        config = self.config
        outputs = self.network(batch.decisions)

        log_ratio = batch.chosen(outputs.log_policy) - batch.log_probabilities
        ratio = log_ratio.clamp(max=10).exp()
        policy_loss = -(weights * self.surrogate(ratio, log_ratio, advantages)).mean()

        entropies = weights * outputs.entropy()
        bonus = (entropies * torch.where(batch.decisions.is_bid, config.bid_entropy_factor, 1.0)).mean()
        value_loss = (
            weights * (self.network.value(outputs.features, batch.open_hands) - returns) ** 2
        ).mean()
        side_loss, side_losses = self.side_losses(self.network, outputs, batch, weights)

        return side_losses | {
            "loss": policy_loss - entropy_weight * bonus + config.value_weight * value_loss + side_loss,
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropies.mean(),
            "weighted_entropy": bonus,
            "approximate_kl": (ratio - 1 - log_ratio).mean(),
            "clip_fraction": ((ratio - 1).abs() > config.clip).float().mean(),
        }

    def surrogate(self, ratio: Tensor, log_ratio: Tensor, advantages: Tensor) -> Tensor:
        """What each row's new policy gains over the one that played."""
        clipped_ratio = ratio.clamp(1 - self.config.clip, 1 + self.config.clip)
        return torch.min(ratio * advantages, clipped_ratio * advantages)
