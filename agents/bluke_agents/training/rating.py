"""How good a run's agent is so far: against a fixed opponent, or against its exact best response."""

import statistics

from bluke_agents.arena.evaluation import evaluate
from bluke_agents.arena.exploitability import BEST_RESPONSE, check_solvable, exploitability
from bluke_agents.players.network_agent import NetworkAgent
from bluke_agents.training.runs.components import Parts
from bluke_agents.training.runs.config import TrainConfig
from bluke_env import BlukeError

_SEED = 1  # the closing evaluation has seed 0, so the best weights are not chosen on its deals


class Rater:
    def __init__(self, config: TrainConfig, parts: Parts) -> None:
        self._config, self._players = config, sorted({*config.players})
        self._rival = None if config.rating_opponent == BEST_RESPONSE else parts.agent(config.rating_opponent)
        if self._rival is None:
            try:
                check_solvable(config.rules(self._players[-1]))
            except BlukeError as error:
                raise BlukeError(f"cannot rate against {BEST_RESPONSE}: {error}") from None

    def figures(self, agent: NetworkAgent) -> dict[str, float]:
        """A `rating`, of which more is better, and what it was made from. The deals are always the same."""
        config = self._config
        if self._rival is None:
            gain = exploitability(agent, config.rules(2), threads=config.threads)
            return {"rating": -gain, "exploitability": gain}
        options = config.rule_options() | {"deals": config.rating_deals, "seed": _SEED}
        results = [evaluate(agent, self._rival, num_players=each, **options) for each in self._players]
        plays_to_win = config.reward == "win"
        rating = statistics.fmean(100 * each.win_rate if plays_to_win else each.margin for each in results)
        figures = {"rating": rating}
        for each in results:
            figures[f"margin_{each.players}"] = each.margin
            figures[f"margin_{each.players}_spread"] = each.margin_ci95[1] - each.margin
        return figures
