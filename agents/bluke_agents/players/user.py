"""The adapter for users' code: the only place that asks what kind of agent it has."""

import inspect
import weakref
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from types import MethodType
from typing import Any

import numpy as np

from bluke_agents.players.base import CALLS, COUNTING, MAY_SAMPLE, Agent, Hint, Player, PolicyPlayer, view_at
from bluke_agents.players.copies import copy_of
from bluke_agents.players.faults import AgentError, blaming, illegal_choice, unsound_probabilities
from bluke_agents.players.memory import Memory
from bluke_env import BlukeError, PlayerView
from bluke_env.engine.actions import NUM_ACTIONS
from bluke_env.engine.state import Array, TableArray
from bluke_env.errors import as_integer

_SLACK = 2e-5  # in a sum of probabilities
_SEEDS_APART = 1000  # of the agents that one maker makes

# The objects that hold a seat now, by id: two environments may have been given the same one.
_SEATED = weakref.WeakValueDictionary[int, Player]()


@dataclass(frozen=True)
class Maker:
    """A user's class or function that makes agents."""

    make: Callable[..., Any]
    name: str
    seed: int

    def __call__(self, number: int = 0) -> Any:
        try:
            takes_seed = "seed" in inspect.signature(self.make).parameters
            return self.make(seed=self.seed + _SEEDS_APART * number) if takes_seed else self.make()
        except Exception as error:
            raise BlukeError(f"cannot make agent {self.name!r}: {type(error).__name__}: {error}") from error


@dataclass(frozen=True, eq=False)
class _ViewFunction:
    function: Callable[[PlayerView], int]

    def act(self, view: PlayerView) -> int:
        return self.function(view)


def users_agent(found: Any, name: str, seed: int, method: str = "act") -> tuple[Any, Maker | None]:
    """From an object with that method, a function of the view, or a maker, which is returned too."""
    maker = None
    if callable(found) and (inspect.isclass(found) or not (hasattr(found, "act") or hasattr(found, method))):
        if not inspect.isclass(found) and _takes_a_view(found):
            return _ViewFunction(found), None
        maker = Maker(found, name, seed)
        found = maker()
    if not (isinstance(found, Agent) or hasattr(found, method)):
        raise BlukeError(f"{name} is not an agent: it needs a method act(view) that returns an action")
    return found, maker


def _takes_a_view(function: Callable[..., Any]) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return False
    return sum(each.default is each.empty and each.name != "seed" for each in parameters) == 1


def as_player(agent: Any, name: str, maker: Maker | None = None) -> Player:
    """`name` is what errors call it."""
    is_ours = _inherits(agent, Player.act) and not hasattr(agent, "new_match")
    if is_ours and hasattr(agent, "probabilities"):
        is_ours = _inherits(agent, PolicyPlayer.probabilities)
    if isinstance(agent, UserPlayer) or (is_ours and not agent.runs_python):
        return agent
    return UserPlayer(agent, name, maker)


def _inherits(agent: Any, method: Callable[..., Any]) -> bool:
    """A subclass with a method of its own must be heard through it."""
    return getattr(agent, method.__name__, None) == MethodType(method, agent)


class UserPlayer(Player):
    """A user's agent, held to the rules. A model is asked in batches, and any other one view at a time.

    An object may keep state, so it holds one seat at a time. For several, its `new_match` or its maker
    is called for each, or else it is copied.
    """

    runs_python = True

    def __init__(self, agent: Any, name: str, maker: Maker | None = None) -> None:
        super().__init__()
        self._agent, self.name, self._maker = agent, name, maker
        self._model: Player | None = agent if _inherits(agent, Player.act) else None
        self._has_new_match = callable(getattr(agent, "new_match", None))
        is_function = isinstance(agent, _ViewFunction) and _is_plain(agent.function)
        self.plays_in_turn = not (self._has_new_match or is_function or self._model)
        self.remembers = self.plays_in_turn or self._has_new_match
        self.is_slow = self.remembers or self._model is None or self._model.is_slow
        if self._model and self._model.is_recurrent and not self._has_new_match:
            self.remembers = self.is_recurrent = True
        self.is_costly = self._model is not None and self._model.is_costly
        self.has_policy = hasattr(agent, "probabilities")
        if isinstance(agent, Player):
            self.weights_file, self.trained_on = agent.weights_file, agent.trained_on
        if self._model:
            self.transcript_file = agent.transcript_file
            if not self.remembers:
                self.calls_at_once, self.calls_in_batches = agent.calls_at_once, agent.calls_in_batches
        self._is_crowded, self._reuses = False, maker is not None
        self._idle, self._made = [agent] if maker else [], 1

    @property
    def agent(self) -> object:
        return _owner(self._agent)

    @property
    def batch_size(self) -> int:
        return self._model.batch_size if self._model else super().batch_size

    @property
    def caveat(self) -> str:
        return self._model.caveat if self._model else MAY_SAMPLE

    def reviewer(self) -> Any:
        return self._model.reviewer() if self._model else None

    def expect(self, seats: int, reuse_copies: bool = False) -> None:
        self._is_crowded, self._reuses = seats > 1, self._reuses or reuse_copies
        if self.plays_in_turn and self._is_crowded and not self._idle:
            copy = self._another()  # so that a refusal comes before any play
            self._idle += [copy] if self._reuses else []

    def start(self, seat: int) -> Player:
        if not self.remembers:
            return self
        if self.is_recurrent:
            return UserPlayer(self._agent.start(seat), self.name)
        occupant = UserPlayer(self._new_match(seat) if self._has_new_match else self._free_agent(), self.name)
        occupant.slips = self.slips
        if self.plays_in_turn:
            _SEATED[id(occupant.agent)] = occupant
        return occupant

    def first_state(self) -> Array:
        return self._agent.first_state()

    def recalling(self, memory: Memory) -> Player:
        return UserPlayer(self._agent.recalling(memory), self.name)

    def finish(self, occupant: Player) -> None:
        assert isinstance(occupant, UserPlayer)
        _SEATED.pop(id(occupant.agent), None)
        if self.plays_in_turn and self._reuses and (self._maker or occupant._agent is not self._agent):
            self._idle.append(occupant._agent)

    def _free_agent(self) -> Any:
        if not (self._maker or self._is_crowded or id(self.agent) in _SEATED):
            return self._agent
        agent = self._idle.pop() if self._idle else self._another()
        # A maker may always give the same one.
        return self._copy(agent) if id(_owner(agent)) in _SEATED else agent

    def _another(self) -> Any:
        self._made += 1
        return self._maker(self._made - 1) if self._maker else self._copy(self._agent)

    def _copy(self, agent: Any) -> Any:
        try:
            return copy_of(agent)
        except Exception as error:
            raise BlukeError(
                f"agent {self.name!r} must fill several seats at once, but cannot be copied ({error}). If it "
                "keeps nothing between moves, add `def new_match(self, seat): return self` to its class; "
                "otherwise let new_match return a new agent"
            ) from error

    def _new_match(self, seat: int) -> Any:
        try:
            occupant = self._agent.new_match(seat)
        except Exception as error:
            raise AgentError(
                f"agent {self.name!r} raised {type(error).__name__}: {error} (in new_match({seat}))"
            ) from error
        if not callable(getattr(occupant, "act", None)):
            raise AgentError(
                f"new_match of agent {self.name!r} must return an object with a method act(view), "
                f"not {type(occupant).__name__}"
            )
        return occupant

    def _choose(self, positions: TableArray) -> Array:
        # Only the slips of these moves are ours: the user's object may also sit elsewhere.
        if self._model:
            with blaming(self.name, positions):
                actions, counts = self._model._choose_and_count(positions)
        else:
            before = _counts_of(self._agent)
            actions = np.array([self._move(positions, row) for row in range(len(positions))], np.int64)
            counts = _counts_of(self._agent) - before if before else before
        if counts:
            with COUNTING:
                self.slips.update(counts)
        return actions

    def _move(self, positions: TableArray, row: int) -> int:
        view = view_at(positions, row)
        with blaming(self.name, positions, row):
            choice = self._agent.act(view)
            if (action := as_integer(choice)) is None or action not in view.legal_actions:
                raise illegal_choice(choice, positions, row)
        return action

    def policy(self, positions: TableArray) -> Array:
        if not self.has_policy:
            return super().policy(positions)
        if _inherits(self._agent, PolicyPlayer.probabilities):
            with blaming(self.name, positions):
                return self._agent.policy(positions)
        return np.array([self._probabilities(positions, row) for row in range(len(positions))])

    def _probabilities(self, positions: TableArray, row: int) -> Array:
        view = view_at(positions, row)
        with blaming(self.name, positions, row):
            chances = np.asarray(self._agent.probabilities(view), np.float64).reshape(NUM_ACTIONS)
            totals = chances.sum(), chances[[*view.legal_actions]].sum()
            if not (chances.min() >= 0 and all(abs(total - 1) <= _SLACK for total in totals)):
                raise unsound_probabilities(positions, row)
        return chances

    def hint(self, position: TableArray) -> Hint:
        if self._model is None:
            return super().hint(position)
        with blaming(self.name, position):
            return self._model.hint(position)


def _counts_of(agent: Any) -> Counter[str]:
    slips = getattr(agent, "slips", None)
    if not isinstance(slips, Counter):
        return Counter()
    return Counter({**slips, CALLS: agent.prompts_answered if isinstance(agent, Player) else 0})


def _owner(agent: Any) -> object:
    """What holds its state."""
    return getattr(agent.function, "__self__", agent.function) if isinstance(agent, _ViewFunction) else agent


def _is_plain(function: Callable[..., Any]) -> bool:
    """A function with no closure has nowhere of its own to keep state."""
    return inspect.isfunction(function) and function.__closure__ is None
