"""One network for 2 to 4 players: a policy, a forecast of tricks, a belief, and a critic for training."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from bluke_agents.learning.choices import MAX_CHOICES, NO_ACTION, NUM_SCORES
from bluke_agents.learning.decisions import BID, SHORTFALL_BID, Decisions
from bluke_agents.learning.open_hands import OPEN_HANDS
from bluke_env.kernel import MAX_PLAYERS, NUM_CARDS, SCORE_FEATURES, SLOTS, points

MAX_WIDTH = 4096
MAX_DEPTH = 16

POINTS_PER_UNIT = 20.0  # the scale of the critic's values and of the rewards it learns from

_TRICK_COUNTS = MAX_CHOICES  # 0 to 13, padded likewise
LOGITS_PER_POINT = 0.5
# Finite, so that masked choices add 0, not NaN, to an entropy or its gradient.
_MASKED = -1e9


@dataclass(frozen=True)
class Shape:
    width: int
    depth: int
    critic_width: int


class Outputs(NamedTuple):
    log_policy: Tensor  # [row, choice]
    log_forecast: Tensor  # [row, further tricks that the seat will take]
    hidden: Tensor


class Network(nn.Module):
    bid_points: Tensor
    trick_counts: Tensor

    def __init__(self, shape: Shape, sees_scores: bool = False) -> None:
        super().__init__()
        self.shape = shape
        self.sees_scores = sees_scores
        self.embed = nn.Linear(SLOTS.size, shape.width)
        self.layers = nn.ModuleList(nn.Linear(shape.width, shape.width) for _ in range(shape.depth - 1))
        self.head = nn.Linear(shape.width, NUM_SCORES + _TRICK_COUNTS)
        self.belief_head = nn.Linear(shape.width, (MAX_PLAYERS - 1) * NUM_CARDS)
        self.critic = nn.Sequential(
            nn.Linear(shape.width + OPEN_HANDS.size, shape.critic_width),
            nn.ReLU(inplace=True),
            nn.Linear(shape.critic_width, shape.critic_width),
            nn.ReLU(inplace=True),
            nn.Linear(shape.critic_width, 1),
        )
        self.register_buffer("bid_points", _bid_points(), persistent=False)
        self.register_buffer("trick_counts", torch.arange(_TRICK_COUNTS), persistent=False)

    @torch.no_grad()
    def initialize(self, generator: torch.Generator) -> None:
        outputs = (self.head, self.belief_head, self.critic[-1])
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                gain = 0.01 if layer in outputs else 1.0
                layer.weight.normal_(std=gain * math.sqrt(2 / layer.in_features), generator=generator)
                layer.bias.zero_()
        # The scores then have no effect until training with `reward="win"` gives them one.
        self.embed.weight[:, SCORE_FEATURES] = 0

    def forward(self, decisions: Decisions) -> Outputs:
        features, actions, scorers, kinds, tricks_left = map(self.on_device, decisions)
        seen = slice(None if self.sees_scores else SCORE_FEATURES.start)
        inputs = features[:, seen].to(self._compute_dtype())
        hidden = functional.linear(inputs, self.embed.weight[:, seen], self.embed.bias).relu_()
        for layer in self.layers:
            hidden = hidden + layer(hidden).relu_()
        scores, forecast = self.head(hidden).split([NUM_SCORES, _TRICK_COUNTS], dim=1)

        with torch.autocast(features.device.type, enabled=False):
            forecast = forecast.float().masked_fill(self.trick_counts > tricks_left[:, None], _MASKED)
            log_forecast = forecast.log_softmax(1)
            logits = scores.gather(1, scorers.flatten(1)).float().view(-1, 2, MAX_CHOICES).sum(1)
            # A bid starts from its expected points under the forecast. Left to the policy gradient
            # alone, the bids settle on one safe number before play is good enough to make more.
            expected = (forecast.detach().softmax(1) @ self.bid_points).view(len(kinds), -1, MAX_CHOICES)
            logits = (
                logits + LOGITS_PER_POINT * expected[torch.arange(len(kinds), device=kinds.device), kinds]
            )
            log_policy = logits.masked_fill(actions == NO_ACTION, _MASKED).log_softmax(1)
        return Outputs(log_policy, log_forecast, hidden)

    def value(self, hidden: Tensor, open_hands: Tensor) -> Tensor:
        """The expected outcome of the hand for the seat to act, in `POINTS_PER_UNIT`."""
        # The first layer in two parts, which spares the gradient with respect to the open hands.
        first, *others = self.critic
        assert isinstance(first, nn.Linear)
        of_hidden, of_hands = first.weight.split([self.shape.width, OPEN_HANDS.size], dim=1)
        values = functional.linear(hidden, of_hidden, first.bias)
        values = torch.addmm(values, open_hands.to(hidden.dtype), of_hands.T)
        for layer in others:
            values = layer(values)
        return values.float().squeeze(1)

    def belief(self, hidden: Tensor) -> Tensor:
        """`[row, steps - 1, slot]`: the logit that each other seat holds each unseen card."""
        return self.belief_head(hidden).float().view(-1, MAX_PLAYERS - 1, NUM_CARDS)

    def on_device(self, array: object) -> Tensor:
        return torch.as_tensor(array, device=self.bid_points.device)

    def _compute_dtype(self) -> torch.dtype:
        device = self.bid_points.device.type
        return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32


def _bid_points() -> Tensor:
    """`[tricks taken, kind of decision × choice]`: what each bid scores, and 0 for a card."""
    table = torch.zeros(_TRICK_COUNTS, SHORTFALL_BID + 1, MAX_CHOICES)
    for kind in (BID, SHORTFALL_BID):
        table[:, kind] = torch.tensor(
            [
                [points(bid, taken, kind == SHORTFALL_BID) for bid in range(1, MAX_CHOICES + 1)]
                for taken in range(_TRICK_COUNTS)
            ]
        )
    return table.flatten(1)


def blank_network(shape: Shape, sees_scores: bool = False) -> Network:
    """A network to initialize or load. Building it leaves torch's global generator as it was."""
    with torch.random.fork_rng(devices=[]):
        return Network(shape, sees_scores)
