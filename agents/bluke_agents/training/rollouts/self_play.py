"""A rank's tables, shared among its threads."""

from itertools import chain, pairwise

import numpy as np

from bluke_agents.players.memory import SeatStates
from bluke_agents.training.algorithms.base import Algorithm
from bluke_agents.training.batch import Batch
from bluke_agents.training.hardware import Hardware
from bluke_agents.training.optimizer import Figures
from bluke_agents.training.rollouts.base import Played, Rollout
from bluke_agents.training.rollouts.compiled import CompiledRollout
from bluke_agents.training.rollouts.curriculum import table_rules
from bluke_agents.training.rollouts.league import League
from bluke_agents.training.rollouts.stepped import SteppedRollout
from bluke_env import BatchEnv
from bluke_env.engine.state import MAX_PLAYERS, Array
from bluke_env.envs.tables import batch_seeds
from bluke_env.envs.workers import Workers

_LEAST_TABLES = 256  # that are worth a thread


class SelfPlay:
    """On a CPU, each thread plays its own tables with the network. A GPU is asked about all tables at
    once, and the threads share the engine's work instead.
    """

    def __init__(self, algorithm: Algorithm, league: League, hardware: Hardware) -> None:
        config, encoder, ranks = algorithm.config, algorithm.network.encoder, hardware.ranks
        self.algorithm, self.league, self._config = algorithm, league, config
        # Threads would race for whatever a user's `explore` draws.
        is_ordered = not algorithm.is_thread_safe and type(algorithm).explore is not Algorithm.explore
        self._workers = Workers(1) if is_ordered else hardware.workers
        runs_python = league.runs_python or algorithm.network.runs_python
        shares = 1 if runs_python else hardware.shares(config.tables, _LEAST_TABLES)
        engine = Workers(1 if runs_python or hardware.device.type == "cpu" else hardware.threads)
        # Each share begins at the start of the round of player counts.
        rounds = config.tables // len(config.players)
        starts = [rounds * share // shares * len(config.players) for share in range(shares)]
        self._shares = [slice(*ends) for ends in pairwise([*starts, config.tables])]

        seeds = batch_seeds(config.seed, config.tables * ranks.count)[ranks.rank * config.tables :]
        most_choices = np.resize(config.players, config.tables) * max(config.hand_sizes)
        rules, self.rollouts = table_rules(config), list[Rollout]()
        kind = CompiledRollout if CompiledRollout.suits(algorithm, league) else SteppedRollout
        for share in self._shares:
            env = BatchEnv(
                share.stop - share.start,
                copy=False,
                threads=engine.threads,
                stagger=True,
                skip_forced=True,
                rules=rules[share],
                encoder=encoder,
                canonical_suits=True,
            )
            env.reset(seeds[share])
            # The first buffer takes in the others.
            room = int(most_choices[share if share.start else slice(None)].sum())
            self.rollouts.append(kind(env, algorithm, hardware, engine, room))

    def collect_rollouts(self, update: int, rng: np.random.Generator) -> tuple[Batch, Figures]:
        """One hand at every table."""
        rngs = rng.spawn(len(self.rollouts))

        def play_share(index: int) -> Played:
            rollout = self.rollouts[index]
            self.league.seat(rollout.seating, rollout.env.records, update)
            return rollout.play_hands(rngs[index])

        indices = range(len(self.rollouts))
        played = self._workers.run(lambda share: [*map(play_share, indices[share])], len(indices))
        counts, bids, bids_made = zip(*chain(*played), strict=True)
        buffer = self.rollouts[0].buffer
        for index, other in enumerate(self.rollouts[1:], 1):
            buffer.append(sum(counts[:index]), other.buffer, counts[index])
        return buffer.batch(sum(counts)), {
            "batch_choices": sum(counts),
            "mean_bid": float(np.concatenate(bids).mean()),
            "bids_made": float(np.concatenate(bids_made).mean()),
        }

    def matches(self) -> Array:
        """For each table, its match's seed, the hands played and the scores."""
        parts = [rollout.env.records for rollout in self.rollouts]
        return np.vstack(
            [np.c_[each["seed"].view(np.int64), each["hand_index"], each["scores"]] for each in parts]
        )

    def take_up(self, matches: Array) -> None:
        # A match that has only one-card hands left plays its last real hand again.
        for rollout, share in zip(self.rollouts, self._shares, strict=True):
            seeds, hands_played = (
                matches[share, 0].view(np.uint64),
                matches[share, 1].clip(max=self._config.last_hand_with_choice),
            )
            rollout.env.reset(seeds, hands_played=hands_played, scores=matches[share, -MAX_PLAYERS:])

    def states(self) -> list[tuple[str, Array, Array, Array]]:
        """Those of recurrent networks: each one's name in the league, with tables, seats and states."""
        found = []
        for rollout, share in zip(self.rollouts, self._shares, strict=True):
            for name, kept in rollout.seating.states.items():
                tables, seats, states = kept.current(rollout.env.matches_begun)
                found.append((str(name), tables + share.start, seats, states))
        return found

    def take_up_states(self, saved: list[tuple[str, Array, Array, Array]]) -> None:
        for rollout, share in zip(self.rollouts, self._shares, strict=True):
            for name, tables, seats, states in saved:
                is_here = (share.start <= tables) & (tables < share.stop)
                if is_here.any():
                    rows, kept = tables[is_here] - share.start, rollout.seating.states
                    matches = rollout.env.matches_begun[rows]
                    kept.setdefault(name, SeatStates(states[0])).put(
                        rows, seats[is_here], matches, states[is_here]
                    )
