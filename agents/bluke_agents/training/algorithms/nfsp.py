"""Neural fictitious self-play (Heinrich and Silver, arXiv 1603.01121).

A second network learns a best response by Q-learning, and the run's network imitates all that the response
has ever played. The solution is that average policy, as it samples.
"""

import copy
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from bluke_agents.networks.decisions import Decisions
from bluke_agents.networks.network import Outputs
from bluke_agents.players.network_agent import NetworkAgent
from bluke_agents.training.algorithms.action_values import action_values, epsilon_greedy
from bluke_agents.training.algorithms.base import Algorithm, Setup
from bluke_agents.training.algorithms.replay import Replay, Reservoir
from bluke_agents.training.batch import LAST, Batch
from bluke_agents.training.optimizer import Figures

_ROWS_AT_ONCE = 2048


class Nfsp(Algorithm):
    is_thread_safe = True
    options = {"anticipation": 0.25, "epsilon": 0.06, "replay": 100_000, "reservoir": 200_000, "reuse": 1.0}  # noqa: RUF012
    limits: ClassVar = {
        "anticipation": (0.001, 1),
        "epsilon": (0, 1),
        "replay": (1, 10**7),
        "reservoir": (1, 10**7),
        "reuse": (0.01, 16),
    }
    defaults: ClassVar = {"learning_rate": 0.016}
    uses_critic = False

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.response = copy.deepcopy(self.network)
        self.response_optimizer = setup.new_optimizer(self.response)
        self.replay = Replay(int(self.options["replay"]), self.network.device)
        self.reservoir = Reservoir(int(self.options["reservoir"]), self.network.device)
        self.epsilon = self.options["epsilon"]

    def explore(self, decisions: Decisions, outputs: Outputs, lots: Tensor) -> Tensor:
        responding = epsilon_greedy(decisions, self.response(decisions), self.epsilon)
        return torch.where(self._responds(lots)[:, None], responding, outputs.log_policy)

    def update(self, batch: Batch, progress: float) -> Figures:
        self.replay.add(batch)
        self.reservoir.add(batch.take(self._responds(batch.lots).nonzero()[:, 0]))
        self.epsilon = self.options["epsilon"] * (1 - progress)
        count = round(self.options["reuse"] * batch.size)
        moves, examples = self.replay.sample(count), self.reservoir.sample(count // 2)
        learned = self.response_optimizer.descend(self.q_loss, moves, self.targets(moves), progress=progress)
        figures = self.optimizer.descend(self.imitation_loss, examples, progress=progress)
        return figures | {f"response_{name}": value for name, value in learned.items()}

    @torch.no_grad()
    def targets(self, moves: Batch) -> Tensor:
        """They are fixed for an update, so the target network is the response as the update begins."""
        targets, unfinished = moves.outcomes.clone(), (moves.following != LAST).nonzero()[:, 0]
        for rows in filter(len, unfinished.split(_ROWS_AT_ONCE)):
            later = self.response(self.replay.take(moves.following[rows]).decisions)
            targets[rows] = action_values(later).amax(1)
        return targets

    def q_loss(self, moves: Batch, targets: Tensor) -> dict[str, Tensor]:
        outputs = self.response(moves.decisions)
        value_loss = functional.mse_loss(moves.chosen(action_values(outputs)), targets)
        return {
            "loss": value_loss + self.side_losses(self.response, outputs, moves)[0],
            "value_loss": value_loss,
        }

    def imitation_loss(self, examples: Batch) -> dict[str, Tensor]:
        outputs = self.network(examples.decisions)
        policy_loss = -examples.chosen(outputs.log_policy).mean()
        side_loss, side_losses = self.side_losses(self.network, outputs, examples)
        figures = {"policy_loss": policy_loss, "entropy": outputs.entropy().mean()}
        return side_losses | figures | {"loss": policy_loss + side_loss}

    def agent(self) -> NetworkAgent:
        return NetworkAgent(weights=self.network, temperature=1.0)

    def state(self) -> dict[str, Any]:
        return {"replay": self.replay.state(), "reservoir": self.reservoir.state(), "epsilon": self.epsilon}

    def load_state(self, state: dict[str, Any]) -> None:
        self.replay.load_state(state["replay"])
        self.reservoir.load_state(state["reservoir"])
        self.epsilon = state["epsilon"]

    def _responds(self, lots: Tensor) -> Tensor:
        """Whether each row's seat plays the response in this hand."""
        return lots < self.options["anticipation"]
