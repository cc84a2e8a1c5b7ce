"""The agents that the server was started with. A request can choose among them and name no other."""

import threading
from collections.abc import Sequence
from typing import Any

from bluke_agents.play.web.labels import short_names
from bluke_agents.play.web.store import MAX_OPEN_TABLES
from bluke_agents.players.base import Player
from bluke_agents.players.specs import make_player
from bluke_env import BlukeError

USUAL_JUDGE = "expert"

_VALUES_MOVES = "A loss is an estimate, from imagined deals that fit what the player could see."
_STRENGTHS = {
    "random": "Very easy: any legal move.",
    "heuristic": "Easy: sound rules of thumb.",
    "montecarlo": "Medium: tries its moves on imagined deals.",
    "ismcts": "Medium: searches ahead on imagined deals.",
    "ppo": "Strong: a network that learnt by playing itself.",
    "ppo-v0": "Fairly strong: the first version of the network.",
    "ppo-v1": "Strong: the second version of the network.",
    "ppo-v2": "Strong: the third version of the network.",
    "expert": "Strongest, and slower: the network with a search.",
    "expert-v0": "Strong, and slower: the first network with a search.",
    "expert-v1": "Very strong, and slower: the second network with a search.",
    "expert-v2": "Very strong, and slower: the third network with a search.",
}


class Roster:
    def __init__(self, opponents: Sequence[str], adviser: str, judge: str) -> None:
        if not opponents:
            raise BlukeError("name at least one opponent")
        self._agents = {spec: make_player(spec) for spec in opponents}
        self.names = list(self._agents)
        self.adviser_name = adviser
        self.adviser = self._agents.get(adviser) or make_player(adviser)
        self.judge_name = judge
        # These are cheap, and made now so that `critics` need not wait for an agent that is thinking.
        self._reviewers = {name: each.reviewer() for name, each in self._agents.items()}
        # The usual judge takes seconds to load, and may never be asked for.
        if judge != USUAL_JUDGE and self.reviewer(judge) is None:
            raise BlukeError(f"the judge {judge!r} has no search: give expert, montecarlo or ismcts")
        for player in (*self._agents.values(), self.adviser):
            player.expect(MAX_OPEN_TABLES)
        self.one_at_a_time = threading.Lock()  # a user's agent need not be safe for threads

    def about(self) -> list[dict[str, str]]:
        return [
            {"name": name, "label": label, "strength": _strength(name)}
            for name, label in zip(self.names, short_names(self.names), strict=True)
        ]

    def critics(self) -> list[dict[str, Any]]:
        """Those that a match can be compared with. One that searches gives losses."""
        names = [*dict.fromkeys([*self.names, self.judge_name])]
        searches = {name: name == self.judge_name or self._reviewers[name] is not None for name in names}
        return [
            {"name": name, "label": label, "searches": searches[name]}
            | {"caveat": _VALUES_MOVES if searches[name] else self._agents[name].caveat}
            for name, label in zip(names, short_names(names), strict=True)
        ]

    def reviewer(self, name: str) -> Any:
        """None for an agent without a search."""
        if name not in self._reviewers:
            player = make_player(name) if name == self.judge_name else self.find(name)
            self._reviewers[name] = player.reviewer()
        return self._reviewers[name]

    def find(self, name: str) -> Player:
        if name not in self._agents:
            raise BlukeError(
                f"this server has no agent {name!r}: it was started with {', '.join(self.names)}"
            )
        return self._agents[name]


def _strength(spec: str) -> str:
    name, _, settings = spec.lower().partition(":")
    if name.strip() not in _STRENGTHS or "weights" in settings:
        return "Your own agent, of unknown strength."
    return _STRENGTHS[name.strip()] + (" Its settings may change that." if settings else "")
