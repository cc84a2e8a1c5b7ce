"""Asking an agent what it would do."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from bluke_agents.players.base import FixedAgent, GuestAgent, Player, checked_probabilities
from bluke_agents.players.seating import MatchSeats
from bluke_env import BlukeError, Game
from bluke_env.engine.rng import substream
from bluke_env.game import concealed_table

SEARCHES = 8  # how often a search is run, to see how sure it is


@dataclass(frozen=True)
class Hint:
    action: int
    policy: dict[int, float]  # likeliest first
    tricks: tuple[float, ...]  # the chance of ending the hand with 0, 1, ... tricks; only networks say

    @property
    def expected_tricks(self) -> float:
        return sum(tricks * chance for tricks, chance in enumerate(self.tricks))


def hint_for(agent: Player, game: Game, seats: MatchSeats) -> Hint:
    if game.to_act is None:
        raise BlukeError("the match is over")
    adviser, view = seats.occupant(agent, game.to_act), game.view(game.to_act)
    if _only_searches(adviser):
        return _vote(adviser, game)
    action = adviser.act_in(game)
    policy, tricks = {action: 1.0}, ()
    if hasattr(adviser, "advise"):
        advice = adviser.advise(view)
        policy, tricks = advice.policy, advice.tricks
    elif hasattr(_own(adviser), "probabilities"):
        chances = checked_probabilities(_own(adviser), view).tolist()
        policy = {each: chance for each, chance in enumerate(chances) if chance}
    return Hint(action, dict(sorted(policy.items(), key=lambda item: -item[1])), tricks)


def caveat(agent: Player) -> str:
    """What to know of an agent's hints, above all whether it samples. Nothing, if it uses no chance."""
    if _only_searches(agent):
        return (
            "It samples deals, so it may differ from its own earlier play. "
            f"Its percentages are the shares of {SEARCHES} searches."
        )
    if agent.is_slow and hasattr(agent, "advise"):
        return (
            "It samples deals, so it may differ from its own earlier play. "
            "Its percentages are its network's, before the search."
        )
    temperature = getattr(_own(agent), "temperature", None)
    if isinstance(agent, FixedAgent) or temperature == 0:
        return ""
    if isinstance(agent, GuestAgent) and temperature is None:
        return "If it samples, it may differ from its own earlier play."
    return "It samples its moves, so it may differ from its own earlier play."


def _own(agent: Player) -> object:
    return agent.agent if isinstance(agent, GuestAgent) else agent


def _only_searches(agent: Player) -> bool:
    return agent.is_slow and not isinstance(agent, GuestAgent) and not hasattr(agent, "advise")


def _vote(agent: Player, game: Game) -> Hint:
    """A search has no probabilities, but its choices over several runs show how sure it is."""
    views = np.repeat(concealed_table(game), SEARCHES)
    views["rng"] = [substream(views["rng"][0], run) for run in range(SEARCHES)]
    votes = Counter(agent.act_batch(views).tolist()).most_common()
    return Hint(votes[0][0], {action: count / SEARCHES for action, count in votes}, ())
