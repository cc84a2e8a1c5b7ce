"""Choosing among candidate moves by racing them on the same worlds."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from bluke_agents.players.search.playout import distinct_cards
from bluke_env.engine.cards import BLUKES, HIGH_BLUKE
from bluke_env.engine.jit import compiled
from bluke_env.engine.state import PLAYING, Array, TableArray

WORLDS_IN_ROUND = 32


class Simulator(Protocol):
    """Imagines the hidden cards of some positions, and how their hands would end."""

    def outcomes(self, rows: Sequence[int], candidates: Sequence[Array], worlds: int) -> list[Array]:
        """For each of those positions, `[candidate, world]` on new worlds: the hand's worth to the seat."""


class Race:
    """The first candidate stands, unless another beats it by `bar` standard errors over all the worlds."""

    def __init__(self, candidates: Sequence[int], bar: float, worlds: int) -> None:
        self.candidates, self._bar, self.worlds = np.array(candidates, np.int64), bar, worlds
        self._gains, self._surplus = np.empty((len(candidates), 0)), np.zeros(len(candidates))
        self.values: dict[int, float] = {}  # each candidate's mean gain over the first, while it stayed

    @property
    def worlds_left(self) -> int:
        return (self.worlds - self._gains.shape[1]) * (len(self.candidates) > 1)

    @property
    def action(self) -> int:
        return int(self.candidates[self._surplus.argmax()])

    @property
    def rivals(self) -> list[int]:
        """The candidates before that action which also reach the bar, or are the first."""
        before = slice(int(self._surplus.argmax()))
        return self.candidates[before][self._surplus[before] >= 0].tolist()

    @property
    def gain(self) -> float:
        """What that action seems to gain over the first candidate, less the bar."""
        return float(self._surplus.max())

    def add(self, outcomes: Array) -> None:
        """Drop any candidate that is now unlikely to reach the bar."""
        gains = np.hstack([self._gains, outcomes - outcomes[0]])
        self.values |= zip(self.candidates.tolist(), gains.mean(1).tolist(), strict=True)
        spreads = gains.std(1, ddof=1)
        surplus = gains.mean(1) - self._bar * spreads / np.sqrt(self.worlds)
        stays = surplus + spreads / np.sqrt(gains.shape[1]) > 0
        stays[0] = True
        self.candidates, self._gains, self._surplus = self.candidates[stays], gains[stays], surplus[stays]


def run_races(races: Sequence[Race], simulator: Simulator) -> None:
    """One race for each of the simulator's positions, in rounds."""
    while rows := [row for row, race in enumerate(races) if race.worlds_left]:
        worlds = min(WORLDS_IN_ROUND, *(races[row].worlds_left for row in rows))
        outcomes = simulator.outcomes(rows, [races[row].candidates for row in rows], worlds)
        for row, each in zip(rows, outcomes, strict=True):
            races[row].add(each)


def stand_in(position: TableArray, action: int) -> int:
    """The lowest of the legal actions that play just as this one does."""
    if position["phase"][0] != PLAYING:
        return action
    cards = cards_worth_trying(position)
    if cards & BLUKES == BLUKES:
        cards &= ~(1 << HIGH_BLUKE)
    return (cards & (2 << action) - 1).bit_length() - 1


@compiled
def cards_worth_trying(position: TableArray) -> int:
    return distinct_cards(position[0])
