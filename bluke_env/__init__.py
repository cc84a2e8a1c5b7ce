"""Bluke, the trick-taking card game, as a reinforcement-learning environment."""

from typing import Any

import pettingzoo

from bluke_env.encoders import Encoder, Field, Layout
from bluke_env.engine.state import RULES_VERSION
from bluke_env.envs.aec import BlukeEnv
from bluke_env.envs.batch import BatchEnv, BatchStep
from bluke_env.errors import BlukeError, IllegalActionError
from bluke_env.game import Game, HandResult
from bluke_env.notation import action_name, parse_action
from bluke_env.rules import Rules
from bluke_env.view import PlayerView

__all__ = [
    "BatchEnv",
    "BatchStep",
    "BlukeError",
    "Encoder",
    "Field",
    "Game",
    "HandResult",
    "IllegalActionError",
    "Layout",
    "PlayerView",
    "Rules",
    "action_name",
    "env",
    "parse_action",
]


def env(render_mode: str | None = None, **options: Any) -> BlukeEnv:
    """The PettingZoo AEC environment."""
    return BlukeEnv(render_mode, **options)


pettingzoo.register("aec", f"bluke/bluke-v{RULES_VERSION}", entry_point="bluke_env:env")
