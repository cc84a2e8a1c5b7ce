"""What tells one agent from another in a file of work that may be continued."""

import hashlib
import sys

from bluke_agents.players.base import Player
from bluke_agents.players.specs import AgentSpec, versioned_name

_SETTINGS = ("worlds", "iterations", "habits", "temperature", "scores_from", "_way_of_asking")


def identity_of(spec: AgentSpec, player: Player) -> str:
    """Its name, our settings and its torch parameters. Not a user's code: a fix may follow an error."""
    attributes = getattr(player.agent, "__dict__", {})
    digest = hashlib.sha256(repr([attributes[key] for key in _SETTINGS if key in attributes]).encode())
    if torch := sys.modules.get("torch"):
        modules = (each for each in (player.agent, *attributes.values()) if isinstance(each, torch.nn.Module))
        for parameter in (each for module in modules for each in module.parameters()):
            digest.update(parameter.float().numpy(force=True).tobytes())
    return f"{versioned_name(spec)} ({digest.hexdigest()[:12]})"
