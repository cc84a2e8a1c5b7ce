"""One agent against copies of one opponent."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bluke_agents.arena.matches import Results, in_batches, play_deal_sets
from bluke_agents.arena.statistics import Entry, mean_of, p_value, rate_of, told_apart
from bluke_agents.players.base import SLIPS
from bluke_agents.players.specs import AgentSpec, make_player, spec_name, versioned_name
from bluke_env import Rules
from bluke_env.engine.state import Array
from bluke_env.envs.tables import evaluation_seeds
from bluke_env.errors import checked_integer, checked_seed
from bluke_env.game import rules_with

MAX_AGENTS = 32
MAX_DEALS = 1_000_000
EVALUATION_FORMAT = 1


@dataclass(frozen=True)
class Evaluation:
    """Means a match, each with its 95% interval over deal sets; then totals of a `TextAgent`'s slips.

    The versions are the specs again, with a name such as `ppo` pinned to the version that played.
    """

    agent: str
    against: str
    players: int
    deals: int
    seed: int
    margin: float
    margin_ci95: tuple[float, float]
    win_rate: float
    win_rate_ci95: tuple[float, float]
    bids_made: float
    bids_made_ci95: tuple[float, float]
    retries: int = 0
    fallbacks: int = 0
    against_retries: int = 0
    against_fallbacks: int = 0
    agent_version: str = ""
    against_version: str = ""


def evaluate(
    agent: AgentSpec, against: AgentSpec = "heuristic", *, deals: int = 200, seed: int = 0, **options: Any
) -> Evaluation:
    """Play `deals` deal sets, each once with the agent in every seat. `options` are the rule options."""
    seed = checked_seed(seed)
    rules = rules_with(None, options)
    scoresheet = Scoresheet(deals, rules.num_players)
    for batch in duel(agent, against, rules, deals, seed):
        scoresheet.add(batch)
    return scoresheet.summary(spec_name(agent), spec_name(against), seed)


def duel(
    agent: AgentSpec, against: AgentSpec, rules: Rules, deals: int, seed: int, log: bool = False
) -> Iterator[Results]:
    """The results, a batch of deal sets at a time."""
    seeds = evaluation_seeds(seed, checked_deals(deals))
    lineup = [make_player(agent, 0), *[make_player(against, 1)] * (rules.num_players - 1)]
    return (play_deal_sets(rules, lineup, batch, log) for batch in in_batches(seeds, lineup))


def checked_deals(deals: int) -> int:
    """An interval needs two deal sets."""
    return checked_integer("deals", deals, 2, MAX_DEALS)


class Scoresheet:
    """The figures for the first place of the lineup. It keeps three numbers of each deal set, and no more."""

    def __init__(self, deals: int, players: int) -> None:
        self.deals = 0
        self._samples = np.empty((3, checked_deals(deals)))
        self._slips = np.zeros((players, len(SLIPS)), np.int64)

    def add(self, results: Results) -> None:
        end = self.deals + len(results.scores)
        made = results.bids_made[:, :, 0].mean(1)
        self._samples[:, self.deals : end] = results.margins[:, 0], results.wins[:, 0], made
        self._slips += results.slips
        self.deals = end

    @property
    def samples(self) -> Array:
        """The margin, the share of wins and the share of bids made, by deal set."""
        return self._samples[:, : self.deals]

    def summary(self, agent: str, against: str, seed: int) -> Evaluation:
        margins, *shares = self.samples
        margin, (wins, made) = mean_of(margins), map(rate_of, shares)
        slips = [*self._slips[0].tolist(), *self._slips[1:].sum(0).tolist()]
        return Evaluation(
            agent, against, len(self._slips), self.deals, seed,
            margin.value, margin.interval, wins.value, wins.interval, made.value, made.interval,
            slips[0], slips[1], slips[2], slips[3], versioned_name(agent), versioned_name(against),
        )  # fmt: skip


def paired_differences(sheets: Sequence[tuple[str, Scoresheet]]) -> list[Entry]:
    """Each agent's figures less each later one's, on the deal sets that both have played."""
    entries, p_values = [], []
    for (agent, first), (other, second) in itertools.combinations(sheets, 2):
        differences = first.samples[:, : second.deals] - second.samples[:, : first.deals]
        entry = {"agent": agent, "other": other, "deals": differences.shape[1]}
        for name, samples in zip(("margin", "win_rate", "bids_made"), differences, strict=True):
            entry |= mean_of(samples).named(name)
        entries.append(entry)
        p_values.append(p_value(differences[0]))
    return [entry | {"told_apart": each} for entry, each in zip(entries, told_apart(p_values), strict=True)]


def summarize(results: Results, agent: str, against: str, seed: int) -> Evaluation:
    scoresheet = Scoresheet(*results.scores.shape[:2])
    scoresheet.add(results)
    return scoresheet.summary(agent, against, seed)
