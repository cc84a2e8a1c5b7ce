"""A body with our heads on it: a policy, a forecast of tricks, a belief, and a critic for training."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from bluke_agents.learning.body import BodyMaker, Perceptron, is_pure, make_body
from bluke_agents.learning.choices import MAX_CHOICES, NO_ACTION, NUM_SCORES
from bluke_agents.learning.decisions import CARD, SHORTFALL_BID, Decisions, reads_slots
from bluke_agents.learning.open_hands import OPEN_HANDS
from bluke_agents.user_code import name_of
from bluke_env import Encoder
from bluke_env.kernel import MAX_PLAYERS, NUM_CARDS, SCORE_FEATURES, points

MAX_WIDTH = 4096
MAX_DEPTH = 16

POINTS_PER_UNIT = 20.0  # the scale of the critic's values and of the outcomes it learns from
LOGITS_PER_POINT = 0.5

_KINDS = SHORTFALL_BID + 1
_TRICK_COUNTS = MAX_CHOICES  # 0 to 13, padded likewise
# Finite, so that masked choices add 0, not NaN, to an entropy or its gradient.
_MASKED = -1e9


@dataclass(frozen=True)
class Shape:
    """`width` and `depth` are those of the built-in body."""

    width: int
    depth: int
    critic_width: int


class Outputs(NamedTuple):
    """A row for each decision. Choices that are not open have a logit of -1e9."""

    logits: Tensor  # [row, choice]
    log_policy: Tensor  # [row, choice]
    log_forecast: Tensor  # [row, further tricks that the seat will take]
    features: Tensor  # from the body

    def entropy(self) -> Tensor:
        return -(self.logits.softmax(1) * self.log_policy).sum(1)


class Network(nn.Module):
    """Without a `body_maker`, the body is the built-in one. It is in evaluation mode but while learning."""

    def __init__(self, shape: Shape, encoder: Encoder, body_maker: BodyMaker | None) -> None:
        super().__init__()
        self.shape, self.encoder, self.sees_scores = shape, encoder, False
        self.temperature = 0.0  # at which its agent plays unless told otherwise
        self.body_name = None if body_maker is None else name_of(body_maker)
        self.body: nn.Module
        if body_maker is None:
            self.body, width = Perceptron(encoder.layout.shape, shape.width, shape.depth), shape.width
        else:
            self.body, width = make_body(body_maker, encoder.layout.shape)
        self.head = nn.Linear(width, NUM_SCORES + _TRICK_COUNTS)
        self.belief_head = nn.Linear(width, (MAX_PLAYERS - 1) * NUM_CARDS)
        self.critic = nn.Sequential(
            nn.Linear(width + OPEN_HANDS.size, shape.critic_width),
            nn.ReLU(inplace=True),
            nn.Linear(shape.critic_width, shape.critic_width),
            nn.ReLU(inplace=True),
            nn.Linear(shape.critic_width, 1),
        )
        self._initialize()
        self.is_pure = body_maker is None or is_pure(self.body, encoder.layout.shape)
        self.eval()

    @property
    def output_layers(self) -> tuple[nn.Module, ...]:
        return self.head, self.belief_head, self.critic[-1]

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    @torch.no_grad()
    def _initialize(self) -> None:
        """A user's body keeps the weights that it came with."""
        users_layers = set() if isinstance(self.body, Perceptron) else set(self.body.modules())
        for layer in self.modules():
            if isinstance(layer, nn.Linear) and layer not in users_layers:
                gain = 0.01 if layer in self.output_layers else 1.0
                layer.weight.normal_(std=gain * math.sqrt(2 / layer.in_features))
                layer.bias.zero_()
        if isinstance(self.body, Perceptron) and reads_slots(self.encoder):
            # The scores then have no effect until training with `reward="win"` gives them one.
            self.body.embed.weight[:, SCORE_FEATURES] = 0

    def forward(self, decisions: Decisions) -> Outputs:
        features = self.body(self._as_floats(decisions.observations))
        scores, forecast = self.head(features).split([NUM_SCORES, _TRICK_COUNTS], dim=1)
        out_of_reach, bid_points = _tables_on(features.device)
        with torch.autocast(features.device.type, enabled=False):
            forecast = forecast + out_of_reach.index_select(0, decisions.tricks_left)
            first, second = scores.gather(1, decisions.scorers.flatten(1).long()).float().chunk(2, dim=1)
            # A bid starts from its expected points under the forecast. Left to the policy gradient
            # alone, the bids settle on one safe number before play is good enough to make more.
            by_kind = (forecast.detach().softmax(1) @ bid_points).view(-1, MAX_CHOICES)
            own_kinds = decisions.kinds + torch.arange(0, len(by_kind), _KINDS, device=features.device)
            logits = torch.add(first + second, by_kind.index_select(0, own_kinds), alpha=LOGITS_PER_POINT)
            logits = logits.masked_fill(decisions.actions == NO_ACTION, _MASKED)
            return Outputs(logits, logits.log_softmax(1), forecast.log_softmax(1), features)

    def value(self, features: Tensor, open_hands: Tensor) -> Tensor:
        """The expected outcome of the hand for the seat to act, in `POINTS_PER_UNIT`."""
        # The first layer in two parts, which spares the gradient with respect to the open hands.
        first, *others = self.critic
        assert isinstance(first, nn.Linear)
        of_features, of_hands = first.weight.split([features.shape[1], OPEN_HANDS.size], dim=1)
        values = functional.linear(features, of_features, first.bias)
        values = torch.addmm(values, self._as_floats(open_hands), of_hands.T)
        for layer in others:
            values = layer(values)
        return values.float().squeeze(1)

    def belief(self, features: Tensor) -> Tensor:
        """`[row, steps - 1, slot]`: the logit that each other seat holds each unseen card."""
        return self.belief_head(features).float().view(-1, MAX_PLAYERS - 1, NUM_CARDS)

    def _as_floats(self, values: Tensor) -> Tensor:
        """Small integers are exact in the layers' own precision, which saves a second cast."""
        device = values.device.type
        is_exact = values.dtype == torch.int8 and torch.is_autocast_enabled(device)
        return values.to(torch.get_autocast_dtype(device) if is_exact else torch.float32)


@functools.cache
def _tables_on(device: torch.device) -> tuple[Tensor, Tensor]:
    """A mask by `[tricks left, tricks taken]`, and the points by `[tricks taken, kind × choice]`."""
    bid_points = [
        [
            0.0 if kind == CARD else points(choice + 1, taken, kind == SHORTFALL_BID)
            for kind in range(_KINDS)
            for choice in range(MAX_CHOICES)
        ]
        for taken in range(_TRICK_COUNTS)
    ]
    with torch.inference_mode(False):  # training uses them too
        out_of_reach = torch.full((_TRICK_COUNTS, _TRICK_COUNTS), _MASKED, device=device).triu(1)
        return out_of_reach, torch.tensor(bid_points, device=device)


def new_network(shape: Shape, encoder: Encoder, body_maker: BodyMaker | None, seed: int = 0) -> Network:
    """Building it leaves torch's global generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return Network(shape, encoder, body_maker)
