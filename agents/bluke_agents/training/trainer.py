"""The state of training, and one update of it. Files, clocks and displays are `session`'s."""

from typing import Any

import numpy as np
import torch

from bluke_agents.learning.network import Network, blank_network
from bluke_agents.learning.precision import has_fast_bfloat16, mixed_precision
from bluke_agents.learning.weights import load_weights
from bluke_agents.seating import Seating
from bluke_agents.training.algorithms.ppo import DivergedError, Learner
from bluke_agents.training.config import TrainConfig
from bluke_agents.training.league import League
from bluke_agents.training.ranks import Ranks
from bluke_agents.training.rollout import play_hands
from bluke_env.kernel import Array, Tables, batch_seeds


class Trainer:
    """With `fresh=False`, the weights are left for `load_state` to fill."""

    def __init__(self, config: TrainConfig, ranks: Ranks, fresh: bool = True) -> None:
        self.config, self.ranks = config, ranks
        self.updates = 0
        self.network = (_first_network(config) if fresh else blank_network(config.shape)).to(ranks.device)
        self.network.sees_scores = config.reward == "win"
        automatic = config.precision == "auto" and has_fast_bfloat16(ranks.device)
        self._bfloat16 = automatic or config.precision == "bfloat16"
        self._learner = Learner(self.network, config, ranks, self._bfloat16)
        self._league = League(config)

        rules = [config.rules(players) for players in config.players]
        self._seating = Seating(config.tables, [])
        self._tables = Tables(rules, config.tables, config.reward)
        # Tables start at different hands, so that every batch holds every hand size.
        seeds = batch_seeds(config.seed, config.tables * ranks.count)[ranks.rank * config.tables :]
        hands_played = np.arange(config.tables) // len(config.players) % len(config.hand_sizes)
        self._start(seeds[: config.tables], hands_played, np.zeros((config.tables, 4), np.int64))

    def _start(self, seeds: Array, hands_played: Array, scores: Array) -> None:
        self._tables.start(seeds)
        self._tables.skip_ahead(self._tables.all_rows, hands_played.copy(), scores)

    def update(self, progress: float) -> dict[str, float]:
        """Play a hand at every table and learn from it. Returns this rank's figures."""
        rng = np.random.default_rng([self.config.seed, self.ranks.rank, self.updates])
        self._league.keep_snapshot(self.network, self.updates)
        self._league.seat(self._seating, self._tables.records, self.updates)
        with mixed_precision(self.ranks.device, self._bfloat16):
            batch = play_hands(self._seating, self._tables, self.network, self.config, rng)
        figures = self._learner.update(batch, progress, rng)
        self.updates += 1
        return figures | {
            "batch_choices": len(batch.advantages),
            "mean_bid": float(batch.bids.mean()),
            "bids_made": float(batch.bids_made.mean()),
        }

    def state(self) -> dict[str, Any]:
        """All that `load_state` needs to go on exactly. Every rank must call this together."""
        if not all(parameter.isfinite().all() for parameter in self.network.parameters()):
            raise DivergedError("training diverged: a weight is NaN or infinite")
        records = self._tables.records
        matches = np.column_stack([records["seed"].view(np.int64), records["hand_index"], records["scores"]])
        return {
            "updates": self.updates,
            "network": self.network.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self._learner.optimizers],
            "snapshots": {number: each.state_dict() for number, each in self._league.snapshots.items()},
            "matches": torch.from_numpy(np.stack(self.ranks.gather(matches))),
        }

    def load_state(self, state: dict[str, Any]) -> None:
        self.updates = state["updates"]
        self.network.load_state_dict(state["network"])
        for optimizer, saved in zip(self._learner.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        for number, weights in state["snapshots"].items():
            snapshot = blank_network(self.network.shape, self.network.sees_scores).to(self.ranks.device)
            snapshot.load_state_dict(weights)
            self._league.snapshots[number] = snapshot
        # A rank that the run did not have before keeps its own first matches.
        if self.ranks.rank < len(state["matches"]):
            matches = state["matches"][self.ranks.rank].numpy()
            self._start(matches[:, 0].view(np.uint64), matches[:, 1], matches[:, 2:])


def _first_network(config: TrainConfig) -> Network:
    if config.init is not None:
        return load_weights(config.init)
    network = blank_network(config.shape)
    network.initialize(torch.Generator().manual_seed(config.seed))
    return network
