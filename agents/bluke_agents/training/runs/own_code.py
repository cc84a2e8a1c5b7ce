"""The code that a caller gives a run. Its config only names it, so that no file makes Bluke import it."""

import inspect
import os
from collections.abc import Mapping
from typing import Any

from bluke_agents.networks.body import load_body_maker, load_encoder
from bluke_agents.players.specs import spec_name
from bluke_agents.training.algorithms.base import Algorithm
from bluke_agents.training.algorithms.clone import Clone
from bluke_agents.training.algorithms.dmc import Dmc
from bluke_agents.training.algorithms.mmd import Mmd
from bluke_agents.training.algorithms.nfsp import Nfsp
from bluke_agents.training.algorithms.ppo import Ppo
from bluke_agents.training.runs.config import OWN_CARDS
from bluke_agents.training.runs.config_file import Settings
from bluke_agents.user_code import is_import_path, load_users, name_of
from bluke_env import BlukeError, Encoder
from bluke_env.encoders import is_built_in
from bluke_env.errors import checked_choice

ALGORITHMS: dict[str, type[Algorithm]] = {"clone": Clone, "dmc": Dmc, "mmd": Mmd, "nfsp": Nfsp, "ppo": Ppo}


def split_code(given: Settings) -> tuple[Settings, dict[str, Any]]:
    """The settings as a config holds them, and the code: by its key, or for an agent object by its name."""
    loaders: dict[str, Any] = {
        "network": load_body_maker,
        "encoder": load_encoder,
        "algorithm": load_algorithm,
    }
    named = {key: value for key, value in given.items() if key not in loaders}
    code = {key: load(given[key]) for key, load in loaders.items() if given.get(key) is not None}
    built_in = {algorithm: name for name, algorithm in ALGORITHMS.items()}
    if "network" in code:
        named["network"] = name_of(code["network"])
    if "encoder" in code:
        named["encoder"] = encoder_setting(code["encoder"])
    if "algorithm" in code:
        named["algorithm"] = built_in.get(code["algorithm"]) or name_of(code["algorithm"])

    agents: dict[str, Any] = {}

    def name(agent: Any) -> str:
        if isinstance(agent, str | os.PathLike):
            return os.fspath(agent)
        agents[text := f"<{spec_name(agent)} {len(agents) + 1}>"] = agent
        return text

    if isinstance(named.get("opponents"), Mapping):
        named["opponents"] = {name(agent): odds for agent, odds in named["opponents"].items()}
    named |= {key: name(named[key]) for key in ("rating_opponent", "teacher") if key in named}
    return named, code | agents


def encoder_setting(encoder: Encoder) -> str:
    return OWN_CARDS if encoder.name == "cards" and not is_built_in(encoder) else encoder.name


def load_algorithm(given: Any) -> type[Algorithm]:
    found = given
    if isinstance(given, str) and is_import_path(given):
        found = load_users("algorithm", given)
    elif isinstance(given, str):
        found = ALGORITHMS[checked_choice("algorithm", given.strip().lower(), ALGORITHMS)]
    if not (inspect.isclass(found) and issubclass(found, Algorithm)):
        raise BlukeError(f"algorithm must be a name or a subclass of bluke_agents.Algorithm, not {found!r}")
    if inspect.isabstract(found):
        raise BlukeError(f"algorithm {name_of(found)} needs a method update(batch, progress)")
    return found


def not_given(key: str, name: str, or_else: str = "") -> BlukeError:
    return BlukeError(
        f"a file names the {key} {name!r}, but files never load code: pass {key}=... in Python, "
        f"or --{key} MODULE:ATTRIBUTE{or_else}"
    )
