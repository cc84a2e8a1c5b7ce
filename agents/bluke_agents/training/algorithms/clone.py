"""Imitating a teacher on the positions that the learner reaches (DAgger: Ross et al., arXiv 1011.0686)."""

from typing import ClassVar

from torch import Tensor
from torch.nn import functional

from bluke_agents.training.algorithms.base import Algorithm, Setup
from bluke_agents.training.batch import Batch
from bluke_agents.training.optimizer import Figures


class Clone(Algorithm):
    is_thread_safe = True
    settings = ("teacher",)
    defaults: ClassVar = {"tables": 1024}

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        assert setup.teacher is not None
        self.teacher = setup.teacher

    def update(self, batch: Batch, progress: float) -> Figures:
        return self.optimizer.descend(self.loss, batch, batch.probabilities(self.teacher), progress=progress)

    def loss(self, batch: Batch, targets: Tensor) -> dict[str, Tensor]:
        outputs = self.network(batch.decisions)
        policy_loss = -(targets * outputs.log_policy).sum(1).mean()
        agreement = (outputs.logits.argmax(1) == targets.argmax(1)).float().mean()
        # The critic is for a run that goes on from these weights.
        value_loss = functional.mse_loss(
            self.network.value(outputs.features, batch.open_hands), batch.outcomes
        )
        side_loss, figures = self.side_losses(self.network, outputs, batch)
        figures |= {"policy_loss": policy_loss, "value_loss": value_loss, "agreement": agreement}
        return figures | {"loss": policy_loss + value_loss + side_loss}
