"""Bluke, the trick-taking card game, as a reinforcement-learning environment."""

from typing import Any

import pettingzoo

from bluke_env.encoders import Encoder, Field, Layout
from bluke_env.engine.state import RULES_VERSION
from bluke_env.envs.aec import BlukeEnv
from bluke_env.envs.batch import BatchEnv, BatchStep
from bluke_env.envs.parallel import BlukeParallelEnv
from bluke_env.errors import BlukeError, IllegalActionError, import_extra
from bluke_env.game import Game, HandResult
from bluke_env.record import Record, read_records, write_records
from bluke_env.rules import Rules
from bluke_env.text.description import describe
from bluke_env.text.notation import action_name
from bluke_env.text.spellings import parse_action
from bluke_env.view import PlayerView

__version__ = "0.2.0"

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
    "Record",
    "Rules",
    "__version__",
    "action_name",
    "describe",
    "env",
    "openspiel_game",
    "parallel_env",
    "parse_action",
    "read_records",
    "rllib_env",
    "write_records",
]


def env(render_mode: str | None = None, **options: Any) -> BlukeEnv:
    """The PettingZoo AEC environment."""
    return BlukeEnv(render_mode, **options)


def parallel_env(render_mode: str | None = None, **options: Any) -> BlukeParallelEnv:
    """The PettingZoo parallel environment, in which only the seat to act is heard."""
    return BlukeParallelEnv(render_mode, **options)


def rllib_env(config: dict[str, Any] | None = None) -> Any:
    """An RLlib `MultiAgentEnv`. `config` holds the options."""
    import_extra("ray.rllib", "rllib")
    from bluke_env.envs.rllib import BlukeMultiAgentEnv

    return BlukeMultiAgentEnv(config)


def openspiel_game(**parameters: Any) -> Any:
    """One hand as an OpenSpiel game. Calling this also registers it with `pyspiel` as `bluke`."""
    import_extra("pyspiel", "openspiel")
    from bluke_env.envs.openspiel import load_game

    return load_game(parameters)


pettingzoo.register("aec", f"bluke/bluke-v{RULES_VERSION}", entry_point="bluke_env:env")
pettingzoo.register("parallel", f"bluke/bluke-v{RULES_VERSION}", entry_point="bluke_env:parallel_env")
