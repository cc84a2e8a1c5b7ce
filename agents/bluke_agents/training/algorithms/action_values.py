"""A network as a Q-function. Its agent plays the largest logit, which is then the largest value."""

from torch import Tensor
from torch.nn import functional

from bluke_agents.networks.bids import LOGITS_PER_POINT
from bluke_agents.networks.decisions import Decisions
from bluke_agents.networks.network import POINTS_PER_UNIT, Outputs


def action_values(outputs: Outputs) -> Tensor:
    """`[row, choice]`, in the units of outcomes. At this scale a bid starts from its expected points."""
    return outputs.logits / (LOGITS_PER_POINT * POINTS_PER_UNIT)


def epsilon_greedy(decisions: Decisions, outputs: Outputs, epsilon: float) -> Tensor:
    """`[row, choice]`: log-probabilities."""
    greedy = functional.one_hot(outputs.logits.argmax(1), outputs.logits.shape[1]).float()
    return greedy.lerp(decisions.is_open / decisions.is_open.sum(1, keepdim=True), epsilon).log()
