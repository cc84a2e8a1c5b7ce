"""A network as a Q-function. Its agent plays the largest logit, which is then the largest value."""

import torch
from torch import Tensor
from torch.nn import functional

from bluke_agents.learning.decisions import Decisions
from bluke_agents.learning.network import LOGITS_PER_POINT, POINTS_PER_UNIT, Network, Outputs
from bluke_agents.learning.open_hands import open_hands_size

MODE = ["plain"]


def action_values(network: Network, outputs: Outputs) -> Tensor:
    """`[row, choice]`, in the units of outcomes. The scale is that at which bids start from the forecast.

    As in a dueling network, the critic carries what all choices share. It is shown no hidden card.
    """
    advantages = outputs.logits / (LOGITS_PER_POINT * POINTS_PER_UNIT)
    if MODE[0] == "plain":
        return advantages
    blank = advantages.new_zeros(
        (len(advantages), open_hands_size(network.shape.critic_playouts)), dtype=torch.int8
    )
    if MODE[0] == "max":
        advantages = advantages - advantages.amax(1, keepdim=True)
    return network.value(outputs.features, blank)[:, None] + advantages


def epsilon_greedy(decisions: Decisions, outputs: Outputs, epsilon: float) -> Tensor:
    """`[row, choice]`: log-probabilities."""
    greedy = functional.one_hot(outputs.logits.argmax(1), outputs.logits.shape[1]).float()
    return greedy.lerp(decisions.is_open / decisions.is_open.sum(1, keepdim=True), epsilon).log()
