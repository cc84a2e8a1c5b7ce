"""What an algorithm learns from: the learner's real choices in one hand at every table."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bluke_agents.networks.decisions import Decisions
from bluke_agents.players.specs import AgentSpec
from bluke_agents.training.teachers import chances_at
from bluke_env import BlukeError
from bluke_env.engine.jit import compiled
from bluke_env.engine.state import Array

LAST = -1  # in `Batch.following`


class Batch(NamedTuple):
    """A row for each decision, on the training device. Forced moves and opponents' moves are left out."""

    decisions: Decisions
    choices: Tensor
    """The column of `decisions.actions` that was played."""
    log_probabilities: Tensor
    """The log-probability of that choice, when it was made."""
    values: Tensor
    """The critic's estimate, at that time."""
    outcomes: Tensor
    """What the hand turned out to be worth to the seat, in units of 20 points."""
    further_tricks: Tensor
    """The tricks that the seat went on to take."""
    following: Tensor
    """The row of the same seat's next decision in the hand, or -1."""
    lots: Tensor
    """A number from 0 to 1, drawn once for each seat in each hand."""
    open_hands: Tensor
    """The hidden cards, for the critic alone."""
    holders: Tensor
    """Who holds each, for the belief's loss alone."""
    tables: Tensor
    """The first bytes of the engine's table, for `probabilities` alone."""

    @property
    def size(self) -> int:
        return len(self.choices)

    def take(self, rows: Tensor) -> "Batch":
        """A copy of some rows. Its `following` still counts the rows of the whole batch."""
        decisions = Decisions(*(column.index_select(0, rows) for column in self.decisions))
        return Batch(decisions, *(column.index_select(0, rows) for column in self[1:]))

    def chosen(self, by_choice: Tensor) -> Tensor:
        """From `[row, choice]`, the entry of each row's own choice."""
        return by_choice.gather(1, self.choices[:, None]).squeeze(1)

    def probabilities(self, agent: AgentSpec) -> Tensor:
        """`[row, choice]`: any agent's chances at these decisions. It sees what each seat saw."""
        if not self.tables.shape[1]:
            raise BlukeError("a replay memory keeps no positions, so it has no probabilities")
        chances = chances_at(agent, self.tables.numpy(force=True), self.decisions.actions.numpy(force=True))
        return torch.from_numpy(chances).to(self.outcomes.device)

    def returns(self, gae_lambda: float) -> Tensor:
        """λ-returns along each seat's own decisions, to its outcome. Nothing is discounted."""
        returns = self.outcomes.to("cpu", copy=True)
        _mix_returns(
            self.following.numpy(force=True), self.values.numpy(force=True), gae_lambda, returns.numpy()
        )
        return returns.to(self.outcomes.device)

    def explained_variance(self) -> float:
        """The share of the outcomes' variance that the critic foresaw: 1 at best, 0 for a constant guess."""
        spread, missed = (
            torch.var(each, correction=0) for each in (self.outcomes, self.outcomes - self.values)
        )
        return float(1 - missed / spread) if spread > 0 else 0.0


@compiled
def _mix_returns(following: Array, values: Array, gae_lambda: float, returns: Array) -> None:
    for row in range(len(returns) - 1, -1, -1):
        later = following[row]
        if later != LAST:
            returns[row] = values[later] + np.float32(gae_lambda) * (returns[later] - values[later])
