"""Check `review` against the truth: give `ppo` a fault, and compare the loss found with what it costs.

python examples/planted_faults.py --players 2
"""

import random
import tempfile
from pathlib import Path
from typing import Any

import tyro

from bluke_agents import evaluate, make_agent, review
from bluke_env import PlayerView

FAULTS = {"bid": (9, "bids one too many"), "play": (11, "plays at random")}


class Faulty:
    def __init__(self, phase: str | None) -> None:
        self.ppo, self.phase, self.random = make_agent("ppo"), phase, random.Random(0)

    def new_match(self, seat: int) -> "Faulty":
        return self

    def act(self, view: PlayerView) -> int:
        if view.phase != self.phase:
            return self.ppo.act(view)
        if view.phase == "play":
            return self.random.choice(view.legal_actions)
        return min(self.ppo.act(view) + 1, view.legal_actions[-1])


def main(players: int = 2, deals: int = 600, matches: int = 100) -> None:
    with tempfile.TemporaryDirectory() as folder:
        faulty, sound = Path(folder, "faulty.jsonl"), Path(folder, "sound.jsonl")
        for phase, (size, fault) in FAULTS.items():
            game: dict[str, Any] = {"num_players": players, "hand_sizes": [size]}
            cost = evaluate(Faulty(phase), "ppo", deals=deals, records=faulty, **game)
            evaluate(Faulty(None), "ppo", deals=matches, records=sound, **game)
            found, usual = (review(each, "Faulty", matches=matches, worst=0) for each in (faulty, sound))
            print(
                f"It {fault} with {size} cards: that costs {-cost.margin:.1f} "
                f"± {cost.margin_ci95[1] - cost.margin:.1f}, "
                f"and the review finds {found.lost - usual.lost:.1f} "
                f"± {found.lost_ci95[1] - found.lost:.1f} more, "
                f"{found.by_phase[phase] - usual.by_phase[phase]:.1f} of it in that phase"
            )


if __name__ == "__main__":
    tyro.cli(main)
