"""Playing whole matches between agents on the batch engine."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bluke_agents.notices import note_other_rules
from bluke_agents.players.base import SLIPS, Player
from bluke_agents.players.seating import Seating
from bluke_env import Record, Rules
from bluke_env.engine.jit import compiled
from bluke_env.engine.scoring import bid_made
from bluke_env.engine.state import MAX_HAND_SIZE, Array, TableArray
from bluke_env.envs.tables import MatchLog, Tables

_COUNTS = MAX_HAND_SIZE + 1


@dataclass(frozen=True)
class Results:
    """Duplicate deal sets. Arrays run by deal set, rotation of the seats, and place in the lineup."""

    scores: Array
    bids_made: Array  # the share of its hands in which each place made its bid
    outcomes: Array  # [place, hand size, bid, tricks taken]: how many hands went that way
    logs: tuple[MatchLog, ...]  # in the same order, if they were asked for
    slips: Array  # [place, kind]: an agent in several places has its count in the first

    @property
    def margins(self) -> Array:
        # In whole numbers until the last step, so that equal play cancels exactly.
        players = self.scores.shape[-1]
        totals = players * self.scores - self.scores.sum(-1, keepdims=True)
        return totals.sum(1) / (players * (players - 1))

    @property
    def wins(self) -> Array:
        best = self.scores == self.scores.max(-1, keepdims=True)
        return (best / best.sum(-1, keepdims=True)).mean(1)

    def records(self, names: Sequence[str]) -> Iterator[Record]:
        """The logged matches, given the name at each place of the lineup."""
        for index, log in enumerate(self.logs):
            yield Record(log.replay(), [names[(seat - index) % len(names)] for seat in range(len(names))])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            scores=np.concatenate([part.scores for part in parts]),
            bids_made=np.concatenate([part.bids_made for part in parts]),
            outcomes=np.sum([part.outcomes for part in parts], axis=0),
            logs=tuple(log for part in parts for log in part.logs),
            slips=np.sum([part.slips for part in parts], axis=0),
        )


def in_batches(seeds: Array, lineup: Sequence[Player]) -> Iterator[Array]:
    """Large batches for speed; small ones for slow agents, so that progress shows and little is lost."""
    size = 8 if any(agent.is_slow for agent in lineup) else 256
    return (seeds[start : start + size] for start in range(0, len(seeds), size))


def play_deal_sets(rules: Rules, lineup: Sequence[Player], seeds: Array, log: bool = False) -> Results:
    """Play each seed once for every seat. In rotation r, place p of the lineup sits in seat p + r."""
    players = rules.num_players
    tables = Tables([rules], len(seeds) * players, log=log)
    tables.start(np.repeat(seeds, players))
    places = (np.arange(players) - tables.all_rows[:, None]) % players  # by row and seat

    agents = list({id(agent): agent for agent in lineup}.values())
    for agent in agents:
        note_other_rules(agent, rules)
    seating = Seating(len(tables), agents)
    seating.occupants[:, :players] = np.array([agents.index(agent) for agent in lineup])[places]
    outcomes = np.zeros((players, _COUNTS, _COUNTS, _COUNTS), np.int64)
    made = np.zeros((len(tables), players), np.int64)
    earlier_slips = _slips_so_far(lineup)
    for _ in rules.hand_sizes:
        while move_agents(seating, tables):
            pass
        _tally_hands(tables.records, places, outcomes, made)
        tables.settle()

    scores = np.empty_like(made)
    np.put_along_axis(scores, places, tables.records["scores"][:, :players], axis=1)
    shape = (len(seeds), players, players)
    logs = tuple(map(tables.match_log, range(len(tables)))) if log else ()
    slips = _slips_so_far(lineup) - earlier_slips
    return Results(scores.reshape(shape), made.reshape(shape) / len(rules.hand_sizes), outcomes, logs, slips)


def _slips_so_far(lineup: Sequence[Player]) -> Array:
    slips = np.zeros((len(lineup), len(SLIPS)), np.int64)
    for agent in lineup:
        slips[lineup.index(agent)] = [agent.slips[kind] for kind in SLIPS]
    return slips


def move_agents(seating: Seating, tables: Tables) -> bool:
    """Let each agent move once wherever it is to act. Returns whether any did."""
    moved = False
    for index, agent in enumerate(seating.agents):
        if len(rows := seating.turns(tables.records, index, tables.all_rows)):
            tables.play(rows, seating.memories.moves(agent, tables.views(rows), rows, tables.matches_begun))
            moved = True
    return moved


@compiled
def _tally_hands(tables: TableArray, places: Array, outcomes: Array, made: Array) -> None:
    for row in range(len(tables)):
        table = tables[row]
        for seat in range(table.players):
            place = places[row, seat]
            outcomes[place, table.hand_size, table.bids[seat], table.tricks[seat]] += 1
            made[row, place] += bid_made(table.bids[seat], table.tricks[seat])
