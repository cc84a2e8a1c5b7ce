"""Deep Monte Carlo, from DouZero (Zha et al., arXiv 2106.06135).

Self-play is ε-greedy, and each move's value is regressed on the outcome of its hand. The solution is greedy.
"""

from typing import ClassVar

from torch import Tensor
from torch.nn import functional

from bluke_agents.networks.decisions import Decisions
from bluke_agents.networks.network import Outputs
from bluke_agents.training.algorithms.action_values import action_values, epsilon_greedy
from bluke_agents.training.algorithms.base import Algorithm
from bluke_agents.training.batch import Batch
from bluke_agents.training.optimizer import Figures


class Dmc(Algorithm):
    is_thread_safe = True
    options = {"epsilon": 0.02}  # noqa: RUF012
    limits: ClassVar = {"epsilon": (0, 1)}
    defaults: ClassVar = {"minibatches": 16}
    uses_critic = False

    def explore(self, decisions: Decisions, outputs: Outputs, lots: Tensor) -> Tensor:
        return epsilon_greedy(decisions, outputs, self.options["epsilon"])

    def update(self, batch: Batch, progress: float) -> Figures:
        return self.optimizer.descend(self.loss, batch, progress=progress)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        outputs = self.network(batch.decisions)
        value_loss = functional.mse_loss(batch.chosen(action_values(outputs)), batch.outcomes)
        side_loss, side_losses = self.side_losses(self.network, outputs, batch)
        return side_losses | {"loss": value_loss + side_loss, "value_loss": value_loss}
