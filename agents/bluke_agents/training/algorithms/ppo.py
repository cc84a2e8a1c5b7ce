"""Proximal policy optimization (Schulman et al., arXiv 1707.06347)."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from bluke_agents.training.algorithm import Algorithm
from bluke_agents.training.batch import Batch
from bluke_agents.training.optimizer import Figures, between


class Ppo(Algorithm):
    settings = (
        "clip",
        "gae_lambda",
        "entropy_weight",
        "final_entropy_weight",
        "bid_entropy_factor",
        "value_weight",
    )

    def update(self, batch: Batch, progress: float) -> Figures:
        returns = batch.returns(self.config.gae_lambda)
        advantages = returns - batch.values
        advantages /= advantages.std(correction=0) + 1e-3
        entropy_weight = between(self.config.entropy_weight, self.config.final_entropy_weight, progress)

        loss = partial(self.loss, entropy_weight=entropy_weight)
        figures = self.optimizer.descend(loss, batch, advantages, returns, progress=progress)
        return figures | {"entropy_weight": entropy_weight, "explained_variance": batch.explained_variance()}

    def loss(
        self, batch: Batch, advantages: Tensor, returns: Tensor, entropy_weight: float
    ) -> dict[str, Tensor]:
        config = self.config
        outputs = self.network(batch.decisions)

        log_ratio = batch.chosen(outputs.log_policy) - batch.log_probabilities
        ratio = log_ratio.clamp(max=10).exp()
        clipped_ratio = ratio.clamp(1 - config.clip, 1 + config.clip)
        policy_loss = -torch.min(ratio * advantages, clipped_ratio * advantages).mean()

        entropies = outputs.entropy()
        bonus = (entropies * torch.where(batch.decisions.is_bid, config.bid_entropy_factor, 1.0)).mean()
        value_loss = functional.mse_loss(self.network.value(outputs.features, batch.open_hands), returns)
        side_loss, side_losses = self.side_losses(self.network, outputs, batch)

        return side_losses | {
            "loss": policy_loss - entropy_weight * bonus + config.value_weight * value_loss + side_loss,
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropies.mean(),
            "weighted_entropy": bonus,
            "approximate_kl": (ratio - 1 - log_ratio).mean(),
            "clip_fraction": (ratio != clipped_ratio).float().mean(),
        }
