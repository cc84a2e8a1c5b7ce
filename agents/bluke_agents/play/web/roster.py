"""The agents that the server was started with. A request can choose among them and name no other."""

from collections.abc import Sequence

from bluke_agents.agent import BatchAgent
from bluke_agents.specs import make_batch_agent
from bluke_env import BlukeError


class Roster:
    def __init__(self, opponents: Sequence[str], adviser: str) -> None:
        if not opponents:
            raise BlukeError("name at least one opponent")
        self._agents = {spec: make_batch_agent(spec) for spec in opponents}
        self.names = list(self._agents)
        self.adviser_name = adviser
        self.adviser = self._agents.get(adviser) or make_batch_agent(adviser)

    def find(self, name: str) -> BatchAgent:
        if name not in self._agents:
            raise BlukeError(
                f"this server has no agent {name!r}: it was started with {', '.join(self.names)}"
            )
        return self._agents[name]
