"""Asking an agent what it would do."""

from dataclasses import dataclass
from typing import Any

from bluke_agents.agent import BatchAgent
from bluke_env import BlukeError, Game


@dataclass(frozen=True)
class Hint:
    action: int
    policy: dict[int, float]  # likeliest first
    tricks: tuple[float, ...]  # the chance of ending the hand with 0, 1, ... tricks; only networks say

    @property
    def expected_tricks(self) -> float:
        return sum(tricks * chance for tricks, chance in enumerate(self.tricks))


def hint_for(agent: BatchAgent, game: Game) -> Hint:
    if game.to_act is None:
        raise BlukeError("the match is over")
    action = agent.act_in(game)
    advise: Any = getattr(agent, "advise", None)
    if advise is None:
        return Hint(action, {action: 1.0}, ())
    advice = advise(game.view(game.to_act))
    return Hint(action, dict(sorted(advice.policy.items(), key=lambda item: -item[1])), advice.tricks)
