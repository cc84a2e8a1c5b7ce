"""The time that each built-in agent takes for a move."""

import math
import time
from collections.abc import Iterator

from bluke_agents.players.specs import make_agent
from bluke_agents.speed.timing import Figure
from bluke_env import Game, PlayerView

_AGENTS = ("ppo", "montecarlo", "ismcts", "expert-v1", "expert")
_MATCHES_PER_SECOND = 2  # `seconds` picks the views, not a deadline, so that runs are comparable
_WARM_UP_MOVES = 14  # the first hand, so that all is compiled


def move_figures(seconds: float) -> Iterator[Figure]:
    """All are asked about the same views, in turn, so that drift falls on all alike."""
    agents = {name: make_agent(name) for name in _AGENTS}
    matches = math.ceil(seconds * _MATCHES_PER_SECOND)
    for players in (2, 3, 4):
        views = [view for seed in range(matches) for view in _views(players, seed)]
        for agent in agents.values():
            for view in views[:_WARM_UP_MOVES]:
                agent.act(view)
        spent = dict.fromkeys(agents, 0.0)
        for view in views:
            for name, agent in agents.items():
                started = time.perf_counter()
                agent.act(view)
                spent[name] += time.perf_counter() - started
        for name in agents:
            yield Figure(f"A move of {name}, {players} players", 1e3 * spent[name] / len(views), "ms")


def _views(players: int, seed: int) -> Iterator[PlayerView]:
    """Those of one seat in a standard match that `ppo-v1` plays."""
    game, player = Game(num_players=players, seed=seed), make_agent("ppo-v1")
    while (seat := game.to_act) is not None:
        view = game.view(seat)
        if seat == seed % players:
            yield view
        game.apply(player.act(view))
