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
from bluke_env.text.prompts import prompt_for
from bluke_env.text.replies import read_move
from bluke_env.text.spellings import parse_action
from bluke_env.view import PlayerView

__version__ = "0.3.0"
"""The release, which `bluke --version` prints."""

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
    "prompt_for",
    "read_move",
    "read_records",
    "rllib_env",
    "write_records",
]


def env(render_mode: str | None = None, **options: Any) -> BlukeEnv:
    """The PettingZoo AEC environment: one match, a seat at a time.

    `render_mode` is `"ansi"`, `"human"` or `"rgb_array"`. `options` are the fields of `Rules`, and `reward`,
    `encoder`, `canonical_suits`, `on_illegal` and `render_seat`.
    """
    return BlukeEnv(render_mode, **options)


def parallel_env(render_mode: str | None = None, **options: Any) -> BlukeParallelEnv:
    """The PettingZoo parallel environment, in which only the seat to act is heard.

    It takes the options of `env`, but `on_illegal` is `"substitute"` by default. `for_tensors=True` suits
    libraries that make a tensor of every info and sample an action for every agent.
    """
    return BlukeParallelEnv(render_mode, **options)


def rllib_env(config: dict[str, Any] | None = None) -> Any:
    """An RLlib `MultiAgentEnv`. `config` holds the options."""
    import_extra("ray.rllib", "rllib")
    from bluke_env.envs.rllib import BlukeMultiAgentEnv

    return BlukeMultiAgentEnv(config)


def openspiel_game(**parameters: Any) -> Any:
    """One hand as an OpenSpiel game. Calling this also registers it with `pyspiel` as `bluke`.

    `parameters` are `num_players`, `hand_size`, `ranks_per_suit`, `set_penalty` and `bluke_lead`.
    """
    import_extra("pyspiel", "openspiel")
    from bluke_env.envs.openspiel import load_game

    return load_game(parameters)


pettingzoo.register("aec", f"bluke/bluke-v{RULES_VERSION}", entry_point="bluke_env:env")
pettingzoo.register("parallel", f"bluke/bluke-v{RULES_VERSION}", entry_point="bluke_env:parallel_env")
