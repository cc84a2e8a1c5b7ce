"""Magnetic mirror descent (Sokota et al., arXiv 2206.05825), in its deep form.

That is PPO with a penalty on the reverse KL divergence from the last policy. The magnet is the uniform
policy, so its pull is the entropy bonus. The solution is the policy as it samples.
"""

from typing import ClassVar

from torch import Tensor

from bluke_agents.players.network_agent import NetworkAgent
from bluke_agents.training.algorithms.ppo import Ppo


class Mmd(Ppo):
    is_thread_safe = True
    options = {"kl_weight": 0.05}  # noqa: RUF012
    limits: ClassVar = {"kl_weight": (0, 100)}
    defaults: ClassVar = {"final_entropy_weight": 0.005}

    def surrogate(self, ratio: Tensor, log_ratio: Tensor, advantages: Tensor) -> Tensor:
        # Over moves drawn from the last policy, this averages to KL(new ‖ last).
        divergence = ratio * log_ratio - (ratio - 1)
        return super().surrogate(ratio, log_ratio, advantages) - self.options["kl_weight"] * divergence

    def agent(self) -> NetworkAgent:
        return NetworkAgent(weights=self.network, temperature=1.0)
