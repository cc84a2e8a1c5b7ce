"""Scores for the cards of each suit, from layers that all four suits share.

What is learned about playing one suit then serves the others, and a holding's details need not pass
through the body.
"""

import functools

import numpy as np
import torch
from torch import Tensor, nn

from bluke_agents.networks.choices import FIRST_ROLE, NUM_OUTPUTS, NUM_SCORES, ROLE
from bluke_agents.networks.sparse import picked_linear, sparse_linear
from bluke_env.encoders.roles import ROLES_PER_SUIT
from bluke_env.encoders.slots import SLOTS
from bluke_env.engine.cards import LOW_BLUKE, NUM_RANKS, NUM_SUITS
from bluke_env.engine.state import MAX_PLAYERS, Array

SUIT_WIDTH = 48


def _suit_features() -> Array:
    at, sizes = SLOTS.offsets()._asdict(), SLOTS.sizes()._asdict()
    own = dict.fromkeys(("hand", "unseen", "winning"), LOW_BLUKE) | {"lengths": sizes["lengths"]}
    parts = [at[name] + np.arange(size).reshape(NUM_SUITS, -1) for name, size in own.items()]
    for name in ("signs", "passed"):
        parts.extend(at[name] + np.arange(sizes[name]).reshape(MAX_PLAYERS - 1, NUM_SUITS, -1))
    return np.hstack(parts)


def _suit_outputs() -> Array:
    slots, roles = np.arange(LOW_BLUKE), np.arange(FIRST_ROLE, NUM_SCORES)
    return np.hstack([each.reshape(NUM_SUITS, -1) for each in (slots, roles)])


# For each place in the order of suits: its features in `slots`, and the outputs that score its cards.
SUIT_FEATURES, SUIT_OUTPUTS = _suit_features(), _suit_outputs()


class SuitHead(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.embed = nn.Linear(SUIT_FEATURES.shape[1], SUIT_WIDTH)
        self.places = nn.Parameter(torch.zeros(NUM_SUITS, SUIT_WIDTH))
        self.mix = nn.Linear(SUIT_WIDTH, SUIT_WIDTH, bias=False)
        self.context = nn.Linear(width, NUM_SUITS * SUIT_WIDTH)
        self.scores = nn.Linear(SUIT_WIDTH, NUM_RANKS + ROLES_PER_SUIT, bias=False)

    def forward(self, observations: Tensor, features: Tensor, scorers: Tensor) -> Tensor:
        """`[row, choice]`: 0 for a bid or a Bluke."""
        inputs, outputs = _indices_on(observations.device)
        by_suit = observations.index_select(1, inputs).view(-1, self.embed.in_features)
        embedded = sparse_linear(by_suit, self.embed.weight, self.embed.bias).view(-1, *self.places.shape)
        hidden = (self.mix((embedded + self.places).relu_()).flatten(1) + self.context(features)).relu_()
        weight = self.scores.weight.new_zeros(NUM_OUTPUTS, hidden.shape[1])
        weight[outputs] = torch.block_diag(*[self.scores.weight] * NUM_SUITS)
        slots, roles = picked_linear(hidden, weight, weight.new_zeros(NUM_OUTPUTS), scorers[:, : ROLE + 1])
        return slots + roles


@functools.cache
def _indices_on(device: torch.device) -> list[Tensor]:
    with torch.inference_mode(False):  # training uses them too
        return [torch.tensor(each.ravel(), device=device) for each in (SUIT_FEATURES, SUIT_OUTPUTS)]
