"""From a tournament's results to its figures: pairs, ratings and bids, as plain data."""

import itertools
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from bluke_agents.agent import SLIPS
from bluke_agents.arena.matches import Results
from bluke_agents.arena.statistics import Estimate, bootstrap_means, rate_of
from bluke_agents.arena.tournament import Lineup, Tournament
from bluke_agents.specs import versioned_name
from bluke_env.kernel import Array, bid_made

TOURNAMENT_FORMAT = 1

Entry = dict[str, Any]
_Pairings = dict[tuple[int, int], tuple[Results, int]]  # (agent, opponents) to their results and its place


def summarize_tournament(tournament: Tournament) -> Entry:
    results, names = tournament.results, tournament.names
    pairings: _Pairings = {}
    for lineup, played in results.items():
        if len(set(lineup[1:])) == 1:
            pairings[lineup[0], lineup[1]] = played, 0
            if len(lineup) == 2:
                pairings[lineup[1], lineup[0]] = played, 1
    return {
        "format_version": TOURNAMENT_FORMAT,
        "rules": asdict(tournament.rules),
        "deals": tournament.deals,
        "seed": tournament.seed,
        "agents": names,
        "agent_versions": dict(zip(names, map(versioned_name, tournament.specs), strict=True)),
        "errors": tournament.errors,
        "ratings": _ratings(results, names),
        "pairs": [_pair(names[a], names[b], *pairings[a, b]) for a, b in sorted(pairings)],
        "not_told_apart": _not_told_apart(pairings, names),
        "mixed_tables": [
            _mixed(lineup, each, names) for lineup, each in results.items() if len({*lineup}) > 2
        ],
        "bids": {name: bids_by_hand_size(_outcomes(results, agent)) for agent, name in enumerate(names)},
        **{kind: _slips(results, names, index) for index, kind in enumerate(SLIPS)},
    }


def _figure(name: str, estimate: Estimate) -> Entry:
    return {name: estimate.value, f"{name}_ci95": estimate.interval}


def _place_figures(results: Results, place: int) -> Entry:
    wins = results.wins[:, place]
    margin, win_rate = bootstrap_means(np.column_stack([results.margins[:, place], wins]))
    # Resampling sees no doubt in an unbroken run of wins or losses.
    win_rate = rate_of(wins) if win_rate.value in (0, 1) else win_rate
    return {"deals": len(wins), **_figure("margin", margin), **_figure("win_rate", win_rate)}


def _pair(agent: str, against: str, results: Results, place: int) -> Entry:
    return {"agent": agent, "against": against, **_place_figures(results, place)}


def _mixed(lineup: Lineup, results: Results, names: Sequence[str]) -> list[Entry]:
    return [{"agent": names[agent], **_place_figures(results, place)} for place, agent in enumerate(lineup)]


def _not_told_apart(pairings: _Pairings, names: Sequence[str]) -> list[list[str]]:
    """The pairs in which neither does clearly better against the other than the other does in return."""
    pairs = []
    for a, b in itertools.combinations(range(len(names)), 2):
        if (a, b) in pairings and (b, a) in pairings:
            there, back = (results.margins[:, place] for results, place in (pairings[a, b], pairings[b, a]))
            shared = min(len(there), len(back))
            if not bootstrap_means((there[:shared] - back[:shared])[:, None])[0].excludes_zero:
                pairs.append([names[a], names[b]])
    return pairs


def _ratings(results: dict[Lineup, Results], names: Sequence[str]) -> list[Entry]:
    """Least squares on "a seat's margin is its rating less the mean of the others'", summing to 0.

    The fit is linear, so each deal set gives ratings of its own, and those are what is resampled.
    """
    deals = max((len(each.scores) for each in results.values()), default=0)
    complete = {lineup: each for lineup, each in results.items() if len(each.scores) == deals}
    if not complete:
        return []
    design = []
    for lineup in complete:
        seated = np.eye(len(names))[list(lineup)]
        design.append(seated - (seated.sum(0) - seated) / (len(lineup) - 1))
    margins = np.hstack([each.margins for each in complete.values()])
    estimates = bootstrap_means(margins @ np.linalg.pinv(np.vstack(design), rcond=1e-9).T)
    rated = sorted({*itertools.chain(*complete)}, key=lambda agent: -estimates[agent].value)
    return [{"agent": names[agent], **_figure("rating", estimates[agent])} for agent in rated]


def _slips(results: dict[Lineup, Results], names: Sequence[str], kind: int) -> dict[str, int]:
    totals = dict.fromkeys(names, 0)
    for lineup, each in results.items():
        for agent, count in zip(lineup, each.slips[:, kind].tolist(), strict=True):
            totals[names[agent]] += count
    return totals


def _outcomes(results: dict[Lineup, Results], agent: int) -> Array:
    tallies = [each.outcomes[np.equal(lineup, agent)].sum(0) for lineup, each in results.items()]
    return np.sum(tallies, axis=0) if tallies else np.zeros(0)


def bids_by_hand_size(outcomes: Array) -> list[Entry]:
    """From `outcomes[hand size, bid, tricks taken]`."""
    entries = []
    for size, hands in enumerate(outcomes):
        if total := int(hands.sum()):
            counts = np.arange(len(hands))
            entries.append(
                {
                    "hand_size": size,
                    "hands": total,
                    "mean_bid": float(counts @ hands.sum(1) / total),
                    "mean_tricks": float(counts @ hands.sum(0) / total),
                    "bids_made": float(hands[bid_made(counts[:, None], counts)].sum() / total),
                }
            )
    return entries
