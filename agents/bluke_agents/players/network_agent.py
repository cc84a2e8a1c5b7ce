"""The agent that plays a network's policy: `ppo`, a run folder or a weights file."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from bluke_agents.networks.body import BodyMaker
from bluke_agents.networks.choices import NO_ACTION
from bluke_agents.networks.decisions import Decisions, split_forced
from bluke_agents.networks.network import Network, Outputs
from bluke_agents.networks.tensors import one_torch_thread
from bluke_agents.networks.weights import load_weights, weights_file
from bluke_agents.notices import note_other_rules
from bluke_agents.players.base import KnownPolicy, Player, certainties, view_at, views_to_act
from bluke_env import BlukeError, Encoder, PlayerView
from bluke_env.encoders import BUILT_IN_ENCODERS
from bluke_env.engine.actions import TAP
from bluke_env.engine.jit import compiled
from bluke_env.engine.rng import random_fraction
from bluke_env.engine.state import ONLY_ROW, Array, TableArray
from bluke_env.errors import checked_choice
from bluke_env.files import PathLike
from bluke_env.view import view_of


@dataclass(frozen=True)
class Advice:
    """What the network thinks of a position."""

    policy: dict[int, float]  # by legal action
    tricks: tuple[float, ...]  # the chance that the seat ends the hand with 0, 1, ... tricks


class NetworkAgent(Player, KnownPolicy):
    """Plays the network's likeliest action or, above `temperature` 0, samples from its policy.

    With `goal="margin"`, a network that was trained to win is not shown the scores. Weights that were
    trained with a `network` or `encoder` of the user's own need it again.
    """

    def __init__(
        self,
        seed: int = 0,
        weights: PathLike | Network = "ppo",
        temperature: float | None = None,
        goal: str = "win",
        network: BodyMaker | str | None = None,
        encoder: Encoder | str | None = None,
    ) -> None:
        super().__init__(seed)
        self.weights_file = None if isinstance(weights, Network) else weights_file(weights)
        self.network = weights if isinstance(weights, Network) else load_weights(weights, network, encoder)
        self.temperature = self.network.temperature if temperature is None else temperature
        if not isinstance(self.temperature, int | float) or not 0 <= self.temperature < math.inf:
            raise BlukeError(f"temperature must be a number from 0 up, not {self.temperature!r}")
        self._rules_met: set[int] = set()
        self.runs_python = self.network.encoder.name not in BUILT_IN_ENCODERS
        self.sees_scores = (
            checked_choice("goal", goal, ("win", "margin")) == "win" and self.network.sees_scores
        )

    def batch_probabilities(self, views: TableArray) -> Array:
        forced, rows = split_forced(views, np.arange(len(views)))
        chances = certainties(forced)
        if len(rows):
            decisions, outputs = self._think(views, rows)
            actions = decisions.actions.numpy()
            index, choice = np.nonzero(actions != NO_ACTION)
            chances[rows[index], actions[index, choice]] = self._chances(outputs)[index, choice]
        return chances

    def advise(self, view: PlayerView) -> Advice:
        views = views_to_act(view)
        view = view_at(views)
        if view.phase == "cut":
            return Advice({TAP: 1.0}, ())
        decisions, outputs = self._think(views, ONLY_ROW)
        policy = dict(zip(decisions.actions[0].tolist(), outputs.log_policy[0].exp().tolist(), strict=True))
        further = outputs.log_forecast[0, : decisions.tricks_left[0] + 1].exp().tolist()
        tricks = (*[0.0] * view.tricks_won[view.seat], *further)
        return Advice({action: policy[action] for action in view.legal_actions}, tricks)

    def _choose(self, views: TableArray) -> Array:
        actions, rows = split_forced(views, np.arange(len(views)))
        if len(rows):
            decisions, outputs = self._think(views, rows)
            _draw_actions(views, rows, decisions.actions.numpy(), self._chances(outputs), actions)
        return actions

    def note_rules(self, views: TableArray) -> None:
        """Give notice of a deck or an option that the weights were not trained on."""
        codes = (
            views["full_deck"] * 4 + views["shortfall_penalty"] * 2 + views["bluke_leads_trump"]
        ).tolist()
        for code in set(codes) - self._rules_met:
            self._rules_met.add(code)
            note_other_rules(self, view_of(views[codes.index(code) :], 0).rules)

    def _think(self, views: TableArray, rows: Array) -> tuple[Decisions, Outputs]:
        self.note_rules(views)
        decisions = Decisions.at(views, rows, self.network.encoder, self.sees_scores)
        with torch.inference_mode(), one_torch_thread():
            return decisions, self.network(decisions.to(self.network.device))

    def _chances(self, outputs: Outputs) -> Array:
        log_policy = outputs.log_policy.cpu().numpy().astype(np.float64)
        if self.temperature == 0:
            return np.eye(log_policy.shape[1])[log_policy.argmax(1)]
        weights = np.exp((log_policy - log_policy.max(1, keepdims=True)) / self.temperature) * (
            log_policy > -1e8
        )
        return weights / weights.sum(1, keepdims=True)


@compiled
def _draw_actions(views: TableArray, rows: Array, choices: Array, chances: Array, actions: Array) -> None:
    for index in range(len(rows)):
        draw = random_fraction(views[rows[index]])
        for choice in range(choices.shape[1]):
            if draw >= 0 and chances[index, choice] > 0:
                actions[rows[index]] = choices[index, choice]
            draw -= chances[index, choice]
