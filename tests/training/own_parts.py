"""Networks, an encoder and an algorithm as a user writes them, on public names alone."""

import copy
from math import prod
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from bluke_agents import Algorithm, BodyOutput
from bluke_env import Encoder, Field, Layout


def mlp(shape):
    return nn.Sequential(nn.Flatten(), nn.Linear(prod(shape), 32), nn.GELU())


class Awkward(nn.Module):
    """Dropout, batch norm, a lazy layer, a frozen and an unused parameter, and buffers of every kind."""

    def __init__(self, shape):
        super().__init__()
        self.layers = nn.Sequential(nn.Flatten(), nn.LazyLinear(12), nn.BatchNorm1d(12), nn.Dropout(0.3))
        self.frozen = nn.Parameter(torch.rand(12), requires_grad=False)
        self.unused = nn.Linear(2, 2)
        self.register_buffer("noise", torch.rand(12), persistent=False)
        self.register_buffer("floor", torch.full((12,), -torch.inf))

    def forward(self, observations):
        return torch.maximum(self.layers(observations) * self.frozen + self.noise, self.floor)


class Cards(Encoder):
    name = "cards"
    layout = Layout(Field("hand", (54,)), Field("players", (1,), high=4))

    def encode(self, view):
        return np.append(np.isin(np.arange(54), view.hand), view.rules.num_players)


class QLearning(Algorithm):
    """Off-policy: it explores at random, and replays the last update's batch against a target network."""

    options: ClassVar = {"epsilon": 0.1}
    defaults: ClassVar = {"learning_rate": 0.01}
    uses_critic = False

    def __init__(self, setup):
        super().__init__(setup)
        self.target = copy.deepcopy(self.network)
        self.earlier = None

    def explore(self, decisions, outputs, lots):
        greedy = nn.functional.one_hot(outputs.logits.argmax(1), outputs.logits.shape[1])
        uniform = decisions.is_open / decisions.is_open.sum(1, keepdim=True)
        return torch.lerp(greedy.float(), uniform, self.options["epsilon"]).log()

    def update(self, batch, progress):
        with torch.no_grad():
            best = self.target(batch.decisions).logits.amax(1)
        outcomes = 10 * batch.outcomes
        targets = torch.where(batch.following < 0, outcomes, (best[batch.following] + outcomes) / 2)
        fresh = [*batch.decisions, *batch[1:], targets]
        columns = [torch.cat(pair) for pair in zip(fresh, self.earlier or fresh, strict=True)]
        self.earlier = [column.clone() for column in fresh]
        width = len(batch.decisions)
        replay = batch._make([batch.decisions._make(columns[:width]), *columns[width:-1]])
        figures = self.optimizer.descend(self.loss, replay, columns[-1], progress=progress)
        for slow, fast in zip(self.target.parameters(), self.network.parameters(), strict=True):
            slow.data.lerp_(fast.data, 0.5)
        return figures

    def loss(self, batch, targets):
        outputs = self.network(batch.decisions)
        error = nn.functional.mse_loss(batch.chosen(outputs.logits), targets) / 100
        return {"loss": error + self.side_losses(self.network, outputs, batch)[0], "error": error}

    def state(self):
        return {"earlier": self.earlier}

    def load_state(self, state):
        self.earlier = state["earlier"]


class Gru(nn.Module):
    """Its first state is learned, and it scores the cards itself."""

    def __init__(self, shape, width=16):
        super().__init__()
        self.cell, self.score = nn.GRUCell(prod(shape), width), nn.Linear(width, 54)
        self.first = nn.Parameter(torch.rand(width))

    def initial_state(self, rows):
        return self.first.expand(rows, -1)

    def forward(self, observations, state):
        state = self.cell(observations.flatten(1), state)
        return BodyOutput(state, 10 * self.score(state), state)
