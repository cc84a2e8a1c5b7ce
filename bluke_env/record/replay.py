"""A match as a learner would have met it."""

from typing import Any

import numpy as np

from bluke_env.encoders.suits import relabel_action
from bluke_env.envs.aec import BlukeEnv
from bluke_env.game import Game


class Replay:
    """For each move: who made it, what they saw and did, and every seat's reward. `env` stands at the end."""

    def __init__(self, game: Game, **options: Any) -> None:
        self.env = env = BlukeEnv(**vars(game.rules), **options)
        env.reset(game.seed, {"dealer": game.first_dealer, "decks": game.decks})
        self.seen, actions, seats, rewards = [], [], [], []
        for action in game.actions:
            agent = env.agent_selection
            trump = env.view(agent).trump if options.get("canonical_suits") else None
            self.seen.append(env.observe(agent))
            seats.append(env.game.to_act)
            actions.append(relabel_action(action, trump or 0))
            env.step(actions[-1])
            rewards.append(list(env.rewards.values()))
        self.actions, self.seats, self.rewards = np.array(actions), np.array(seats), np.array(rewards)
