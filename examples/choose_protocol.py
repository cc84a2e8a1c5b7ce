"""Which table tells agents apart best for each call to a language model?

python examples/choose_protocol.py

For matches of one hand against `heuristic`, it prints each gap between two agents in standard errors, as
2,000 calls each would measure it.
"""

import itertools

import numpy as np
import tyro

from bluke_agents import TextAgent, compare, evaluate, make_agent

BUDGET = 2000
LADDER = ["random", "heuristic", "ppo-v1"]


def calls_a_deal_set(players: int, cards: int) -> float:
    heuristic = make_agent("heuristic")
    counted = TextAgent(lambda prompt: "", read=lambda reply, view: heuristic.act(view))
    result = evaluate(counted, deals=40, num_players=players, hand_sizes=[cards])
    return result.calls / result.deals


def gaps(players: int, cards: int, deals: int) -> list[float]:
    """Between neighbours on the ladder, for one deal set."""
    found = compare(LADDER, deals=deals, seed=1, workers=1, num_players=players, hand_sizes=[cards])
    margins = np.array([each.margins for each in found.evaluations])
    return [float(each.mean() / each.std(ddof=1)) for each in np.diff(margins, axis=0)]


def main(
    players: tuple[int, ...] = (2, 3, 4), cards: tuple[int, ...] = (3, 5, 7, 10, 13), deals: int = 10_000
) -> None:
    print("Players, cards, calls a deal set, and the gaps of", " < ".join(LADDER))
    for table in itertools.product(players, cards):
        calls = calls_a_deal_set(*table)
        errors = (f"{gap * (BUDGET / calls) ** 0.5:5.1f}" for gap in gaps(*table, deals))
        print(f"{table[0]} {table[1]:2} {calls:5.1f}", *errors, flush=True)


if __name__ == "__main__":
    tyro.cli(main)
