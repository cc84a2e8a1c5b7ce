"""From a spec, as typed on the command line, to an agent."""

import contextlib
import importlib
import inspect
import os
import re
import sys
from pathlib import Path
from typing import Any

from bluke_agents.agent import Agent, BatchAgent, GuestAgent
from bluke_env import BlukeError, PlayerView
from bluke_env.errors import checked_seed, suggestion

AgentSpec = str | os.PathLike[str] | Agent

# Imported on demand: the networks need torch, which takes seconds to load.
BUILT_IN = {
    "random": "bluke_agents.baselines.uniform:RandomAgent",
    "heuristic": "bluke_agents.baselines.heuristic:HeuristicAgent",
    "montecarlo": "bluke_agents.search.montecarlo:MonteCarloAgent",
    "ismcts": "bluke_agents.search.ismcts:IsmctsAgent",
    "ppo": "bluke_agents.learning.policy:NetworkAgent",
    "expert": "bluke_agents.search.expert.agent:ExpertAgent",
}

_IMPORT_PATH = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")


def make_agent(spec: AgentSpec, seed: int = 0) -> Agent:
    """An object with `act(view) -> int`.

    `spec` is a built-in name, a name with settings (`montecarlo:worlds=256`), a run folder, a weights
    file, or `module:attribute` for an agent, a class or factory of agents, or a function of the view.
    """
    seed = checked_seed(seed)
    if not isinstance(spec, str | os.PathLike):
        return _user_agent(spec, repr(spec), seed)
    text = os.fspath(spec).strip()
    name, _, settings = text.partition(":")
    if isinstance(spec, str) and name.lower() in BUILT_IN:
        agent_class = _load(BUILT_IN[name.lower()])
        return agent_class(seed=seed, **_parse_settings(name.lower(), settings, agent_class))
    if _exists(text):
        return _load(BUILT_IN["ppo"])(seed=seed, weights=Path(text))
    if _IMPORT_PATH.fullmatch(text):
        return _user_agent(_load_users(text), text, seed)
    raise BlukeError(
        f"unknown agent {text!r}: it is not one of {', '.join(BUILT_IN)}, an existing run folder or "
        f"weights file, or a module:attribute{suggestion(name, BUILT_IN)}"
    )


def make_batch_agent(spec: AgentSpec, seed: int = 0, name: str | None = None) -> BatchAgent:
    """The same agent, able to act on batches. `name` is what errors call a user's agent."""
    agent = make_agent(spec, seed)
    return agent if isinstance(agent, BatchAgent) else GuestAgent(agent, name or spec_name(spec))


def loads_code(spec: str) -> bool:
    """Whether making this agent could import a user's module."""
    return spec.partition(":")[0].strip().lower() not in BUILT_IN and bool(
        _IMPORT_PATH.fullmatch(spec.strip())
    )


def spec_name(spec: AgentSpec) -> str:
    if isinstance(spec, str | os.PathLike):
        return os.fspath(spec)
    return getattr(spec, "__name__", type(spec).__name__)


def _exists(text: str) -> bool:
    with contextlib.suppress(OSError, RuntimeError, ValueError):  # not even a possible path
        return bool(text) and Path(text).expanduser().exists()
    return False


def _parse_settings(name: str, text: str, agent_class: type) -> dict[str, Any]:
    parameters = inspect.signature(agent_class).parameters
    defaults = {key: parameter.default for key, parameter in parameters.items() if key != "seed"}
    settings: dict[str, Any] = {}
    for item in filter(str.strip, text.split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        key = key.lower()
        if key not in defaults:
            known = f"its settings are {', '.join(defaults)}" if defaults else "it has none"
            raise BlukeError(f"agent {name!r} has no setting {key!r}: {known}")
        if not equals or key in settings:
            raise BlukeError(f"give {key} once, with a value, as in {name}:{key}=VALUE")
        settings[key] = _as_number(value) if isinstance(defaults[key], int | float) else value
    return settings


def _as_number(text: str) -> Any:
    """The number that `text` spells, or else the text, for the agent to refuse by name."""
    with contextlib.suppress(ValueError):
        number = float(text)
        return int(number) if number.is_integer() else number
    return text


def _load(path: str) -> Any:
    module, _, attributes = path.partition(":")
    found = importlib.import_module(module)
    for attribute in attributes.split("."):
        found = getattr(found, attribute)
    return found


def _load_users(path: str) -> Any:
    # The `bluke` script, unlike `python`, does not put the current folder on the path.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return _load(path)
    except Exception as error:
        raise BlukeError(f"cannot load agent {path!r}: {type(error).__name__}: {error}") from error


class _ViewFunction:
    def __init__(self, function: Any) -> None:
        self._function = function

    def act(self, view: PlayerView) -> int:
        return self._function(view)


def _user_agent(found: Any, name: str, seed: int) -> Agent:
    if callable(found) and (inspect.isclass(found) or not hasattr(found, "act")):
        try:
            parameters = inspect.signature(found).parameters
            required = [
                key for key, each in parameters.items() if each.default is each.empty and key != "seed"
            ]
            if not inspect.isclass(found) and len(required) == 1:
                return _ViewFunction(found)
            found = found(seed=seed) if "seed" in parameters else found()
        except Exception as error:
            raise BlukeError(f"cannot make agent {name!r}: {type(error).__name__}: {error}") from error
    if not isinstance(found, Agent):
        raise BlukeError(f"{name} is not an agent: it needs a method act(view) that returns an action")
    return found
