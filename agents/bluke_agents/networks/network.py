"""A body with our heads on it: a policy, a forecast of tricks, a belief, and a critic for training."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from bluke_agents.networks.body import BodyMaker, Perceptron, is_pure, make_body
from bluke_agents.networks.choices import MAX_CHOICES, NUM_OUTPUTS, TRICK_COUNTS
from bluke_agents.networks.decisions import CARD, SHORTFALL_BID, Decisions, reads_slots
from bluke_agents.networks.open_hands import open_hands_size
from bluke_agents.networks.sparse import MASKED, as_floats, picked_linear, sparse_linear
from bluke_agents.user_code import name_of
from bluke_env import Encoder
from bluke_env.encoders.slots_v0 import SCORE_FEATURES
from bluke_env.engine.cards import NUM_CARDS
from bluke_env.engine.jit import compiled
from bluke_env.engine.scoring import points
from bluke_env.engine.state import MAX_PLAYERS

MAX_WIDTH = 4096
MAX_DEPTH = 16
MAX_PLAYOUTS = 16

POINTS_PER_UNIT = 20.0  # the scale of the critic's values and of the outcomes it learns from
LOGITS_PER_POINT = 0.5
BID_REACH = 2  # bids further than this from the forecast's best share the score of the last within reach
# The most that a relative score adds or takes. A sure trick is worth more than twice this.
BID_BOUND = 2.0

_KINDS = SHORTFALL_BID + 1


@dataclass(frozen=True)
class Shape:
    """`width` and `depth` are those of the built-in body."""

    width: int
    depth: int
    critic_width: int
    critic_playouts: int = 0
    relative_bids: bool = False


class Outputs(NamedTuple):
    """A row for each decision. Choices that are not open have a logit of -1e9 or less."""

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
        self.head = nn.Linear(width, NUM_OUTPUTS)
        self.belief_head = nn.Linear(width, (MAX_PLAYERS - 1) * NUM_CARDS)
        self.critic = nn.Sequential(
            nn.Linear(width + open_hands_size(shape.critic_playouts), shape.critic_width),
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
        observations = decisions.observations
        features = self.body(observations if self.body_name is None else as_floats(observations))
        own, roles, forecast = picked_linear(features, self.head.weight, self.head.bias, decisions.scorers)

        with torch.autocast(features.device.type, enabled=False):
            log_forecast = forecast.log_softmax(1)
            # Most steps of self-play hold no bid. Asking a GPU about that would mean waiting for it.
            if not features.is_cpu or (decisions.kinds.numpy() != CARD).any():
                own = self._with_bids(decisions, log_forecast.detach(), own)
            logits = own + roles
            return Outputs(logits, logits.log_softmax(1), log_forecast, features)

    def _with_bids(self, decisions: Decisions, log_forecast: Tensor, own: Tensor) -> Tensor:
        """A bid starts from its expected points under the forecast.

        Left to the policy gradient alone, bids settle on one safe number before play can make more.
        """
        tables, is_bid = _tables_on(own.device), decisions.is_bid
        by_kind = (log_forecast.softmax(1) @ tables.bid_logits).view(-1, MAX_CHOICES)
        own_kinds = decisions.kinds + torch.arange(0, len(by_kind), _KINDS, device=own.device)
        start = torch.where(decisions.is_open, by_kind.index_select(0, own_kinds), MASKED)
        if self.shape.relative_bids:
            # A score for each number would drift where that bid is rare, and hold a great hand down.
            own = own.gather(1, tables.distances.index_select(0, (start.max(1).indices + 1) * is_bid))
            own = torch.where(is_bid[:, None], BID_BOUND * (own / BID_BOUND).tanh(), own)
        return start + own

    def value(self, features: Tensor, open_hands: Tensor) -> Tensor:
        """The expected outcome of the hand for the seat to act, in `POINTS_PER_UNIT`."""
        first, *others = self.critic
        assert isinstance(first, nn.Linear)
        of_features, of_hands = first.weight.split([features.shape[1], open_hands.shape[1]], dim=1)
        values = torch.addmm(sparse_linear(open_hands, of_hands, first.bias), features, of_features.T)
        for layer in others:
            values = layer(values)
        return values.float().squeeze(1)

    def belief(self, features: Tensor) -> Tensor:
        """`[row, steps - 1, slot]`: the logit that each other seat holds each unseen card."""
        return self.belief_head(features).float().view(-1, MAX_PLAYERS - 1, NUM_CARDS)


class _Tables(NamedTuple):
    bid_logits: Tensor  # [tricks taken, kind × choice]
    distances: Tensor  # [best bid, or 0 for a card, choice]: the choice whose score it takes


@functools.cache
def _tables_on(device: torch.device) -> _Tables:
    choices = range(MAX_CHOICES)
    bid_logits = [
        [
            LOGITS_PER_POINT * points(choice + 1, taken, kind == SHORTFALL_BID) * (kind != CARD)
            for kind in range(_KINDS)
            for choice in choices
        ]
        for taken in range(TRICK_COUNTS)
    ]
    distances = [[relative_choice(choice, best) for choice in choices] for best in choices]
    with torch.inference_mode(False):  # training uses them too
        return _Tables(
            torch.tensor(bid_logits, device=device),
            torch.tensor([list(choices), *distances], device=device),
        )


@compiled
def relative_choice(choice: int, best: int) -> int:
    return min(max(choice - best, -BID_REACH), BID_REACH) + BID_REACH


def new_network(shape: Shape, encoder: Encoder, body_maker: BodyMaker | None, seed: int = 0) -> Network:
    """Building it leaves torch's global generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return Network(shape, encoder, body_maker)
