"""Asking an agent what it would do."""

from dataclasses import dataclass

from bluke_agents.agent import BatchAgent, GuestAgent, checked_probabilities
from bluke_agents.seating import MatchSeats
from bluke_env import BlukeError, Game


@dataclass(frozen=True)
class Hint:
    action: int
    policy: dict[int, float]  # likeliest first
    tricks: tuple[float, ...]  # the chance of ending the hand with 0, 1, ... tricks; only networks say

    @property
    def expected_tricks(self) -> float:
        return sum(tricks * chance for tricks, chance in enumerate(self.tricks))


def hint_for(agent: BatchAgent, game: Game, seats: MatchSeats) -> Hint:
    if game.to_act is None:
        raise BlukeError("the match is over")
    adviser, view = seats.occupant(agent, game.to_act), game.view(game.to_act)
    action = adviser.act_in(game)
    policy, tricks = {action: 1.0}, ()
    if hasattr(adviser, "advise"):
        advice = adviser.advise(view)
        policy, tricks = advice.policy, advice.tricks
    elif isinstance(adviser, GuestAgent) and hasattr(adviser.agent, "probabilities"):
        chances = checked_probabilities(adviser.agent, view).tolist()
        policy = {each: chance for each, chance in enumerate(chances) if chance}
    return Hint(action, dict(sorted(policy.items(), key=lambda item: -item[1])), tricks)
