"""The code that a run is given. Its config only names it, so that no file makes Bluke import it."""

import importlib
import inspect
import os
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bluke_agents.players.base import Player
from bluke_agents.networks.body import BodyMaker, load_body_maker, load_encoder
from bluke_agents.players.specs import make_player, spec_name
from bluke_agents.training import algorithms
from bluke_agents.training.algorithms.base import Algorithm
from bluke_agents.training.runs.config_file import Settings
from bluke_agents.user_code import is_import_path, load_users, name_of
from bluke_env import BlukeError, Encoder
from bluke_env.errors import checked_choice
from bluke_env.encoders import BUILT_IN_ENCODERS

BUILT_IN_ALGORITHMS = ("dmc", "mmd", "nfsp", "ppo")

_CODE = ("network", "encoder", "algorithm")


@dataclass
class Parts:
    network: BodyMaker | None = None
    encoder: Encoder | None = None
    algorithm: type[Algorithm] | None = None
    agents: dict[str, Any] = field(default_factory=dict)  # objects, by their names in the config

    def take_from(self, given: Settings) -> Settings:
        """Keep the code among the settings that a caller gave, and return them with its names instead."""
        named = {key: value for key, value in given.items() if value is not None or key not in _CODE}
        if "network" in named:
            self.network = load_body_maker(named["network"])
            named["network"] = name_of(self.network)
        if "encoder" in named:
            self.encoder = load_encoder(named["encoder"])
            named["encoder"] = self.encoder.name
        if "algorithm" in named:
            self.algorithm = _load_algorithm(named["algorithm"])
            package, _, module = self.algorithm.__module__.rpartition(".")
            named["algorithm"] = module if package == algorithms.__name__ else name_of(self.algorithm)
        if isinstance(named.get("opponents"), Mapping):
            named["opponents"] = {self._name(agent): odds for agent, odds in named["opponents"].items()}
        if "rating_opponent" in named:
            named["rating_opponent"] = self._name(named["rating_opponent"])
        return named

    def body_maker(self, name: str | None) -> BodyMaker | None:
        if name is not None and self.network is None:
            raise _missing("network", name)
        return self.network

    def encoder_named(self, name: str) -> Encoder:
        if self.encoder is None and name.lower() not in BUILT_IN_ENCODERS:
            raise _missing("encoder", name, f", or choose one of {', '.join(BUILT_IN_ENCODERS)}")
        return self.encoder or load_encoder(name)

    def algorithm_named(self, name: str) -> type[Algorithm]:
        if self.algorithm is None and ":" in name:
            raise _missing("algorithm", name)
        return self.algorithm or _load_algorithm(name)

    def agent(self, name: str) -> Player:
        if name.startswith("<") and name not in self.agents:
            raise BlukeError(f"this run needs the agent object {name}: pass it to train() again")
        return make_player(self.agents.get(name, name))

    def _name(self, agent: Any) -> str:
        if isinstance(agent, str | os.PathLike):
            return os.fspath(agent)
        name = f"<{spec_name(agent)} {len(self.agents) + 1}>"
        self.agents[name] = agent
        return name


def _missing(part: str, name: str, or_else: str = "") -> BlukeError:
    return BlukeError(
        f"a file names the {part} {name!r}, but files never load code: pass {part}=... in Python, "
        f"or --{part} MODULE:ATTRIBUTE{or_else}"
    )


def _load_algorithm(given: Any) -> type[Algorithm]:
    found = given
    if isinstance(given, str) and is_import_path(given):
        found = load_users("algorithm", given)
    elif isinstance(given, str):
        name = checked_choice("algorithm", given.strip().lower(), BUILT_IN_ALGORITHMS)
        found = getattr(importlib.import_module(f"{algorithms.__name__}.{name}"), name.capitalize())
    if not (inspect.isclass(found) and issubclass(found, Algorithm)):
        raise BlukeError(f"algorithm must be a name or a subclass of bluke_agents.Algorithm, not {found!r}")
    if inspect.isabstract(found):
        raise BlukeError(f"algorithm {name_of(found)} needs a method update(batch, progress)")
    return found
