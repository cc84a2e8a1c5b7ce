import copy
import dataclasses
import itertools

import numpy as np
import pytest

from bluke_agents.arena.ratings import nash_ratings
from bluke_agents.arena.standings import summarize_tournament
from bluke_agents.arena.tournament import Tournament
from bluke_env import Rules


def rated(leads, order=None):
    """From the upper triangle of a matrix, with no doubt in it."""
    matrix = np.triu(leads) - np.triu(leads).T
    order = range(len(matrix)) if order is None else order
    pairs = itertools.combinations(enumerate(order), 2)
    found = nash_ratings({(a, b): np.full(2, matrix[i, j], float) for (a, i), (b, j) in pairs})
    return [each.rating.value for each in found.values()], [each.weight for each in found.values()]


def test_taking_more_from_a_weak_entrant_gains_nothing():
    leads = [[0, 111, 1100], [0, 0, 1250], [0, 0, 0]]
    assert rated(leads) == ([0, -111, -1100], [1, 0, 0])
    assert rated(leads, [0, 1])[0] == [0, -111]


def test_a_repeated_entrant_moves_no_rating_in_a_cycle():
    leads = [[0, 1, -2, 10], [0, 0, 3, 20], [0, 0, 0, 60], [0, 0, 0, 0]]
    ratings, weights = rated(leads)
    assert weights == pytest.approx([3 / 6, 2 / 6, 1 / 6, 0])
    assert ratings == pytest.approx([0, 0, 0, -130 / 6])
    ratings, weights = rated(leads, [3, 2, 0, 1, 2, 3])
    assert weights == pytest.approx([0, 1 / 12, 3 / 6, 2 / 6, 1 / 12, 0])
    assert ratings == pytest.approx([-130 / 6, 0, 0, 0, 0, -130 / 6])


def test_an_exact_tie_is_shared_in_any_order():
    leads = [[0, 0, 10], [0, 0, 30], [0, 0, 0]]
    assert rated(leads) == ([0, 0, -20], [0.5, 0.5, 0])
    assert rated(leads, [2, 1, 1, 0])[0] == [-20, 0, 0, 0]


def test_only_agents_that_all_met_are_rated():
    assert nash_ratings({}) == {}
    assert list(nash_ratings(dict.fromkeys([(0, 1), (0, 2), (0, 3), (2, 3)], np.ones(2)))) == [0, 2, 3]


def intervals(summary):
    for part, name in [("pairs", "margin"), ("pairs", "win_rate"), ("ratings", "rating")]:
        yield name, {(each["agent"], each.get("against")): each for each in summary[part]}
    yield "nash_rating", {each["agent"]: each for each in summary["nash_ratings"]}


@pytest.fixture(scope="module")
def long_tournament():
    tournament = Tournament(["heuristic", "heuristic:leads=low", "random"], Rules(2), 1200)
    tournament.play(workers=1)
    return tournament


@pytest.mark.parametrize("deals", [2, 4, 12])
def test_a_tournaments_intervals_hold_at_every_size(long_tournament, deals):
    """The truth is the whole of a long tournament, and each trial is a slice of it."""
    trials, tournament = 100, copy.copy(long_tournament)
    whole, truths = tournament.results, dict(intervals(summarize_tournament(tournament)))
    hits = {name: [] for name in truths}
    for start in range(0, trials * deals, deals):
        tournament.results = {
            lineup: dataclasses.replace(each, scores=each.scores[start : start + deals])
            for lineup, each in whole.items()
        }
        for name, entries in intervals(summarize_tournament(tournament)):
            for key, entry in entries.items():
                low, high = entry[f"{name}_ci95"]
                hits[name].append(low <= truths[name][key][name] <= high)
    coverage = {name: np.mean(each) for name, each in hits.items()}
    assert min(coverage.values()) >= 0.91, coverage
    assert max(coverage["margin"], coverage["rating"]) <= 0.985, coverage
