"""The one interface of whatever takes a seat.

A *position* is a table with only what its seat to act may know, and a random stream for that one move.
"""

import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from bluke_agents.players.memory import Memory
from bluke_env.encoders.writing import fill_masks
from bluke_env.engine.actions import NUM_ACTIONS
from bluke_env.engine.rng import AGENTS_STREAM, Seed, substream
from bluke_env.engine.state import Array, TableArray
from bluke_env.errors import BlukeError, checked_seed
from bluke_env.view import PlayerView, table_of, view_of

# What an agent may count in a Counter named `slips`, for the results to report.
RETRIES, FALLBACKS = SLIPS = ("retries", "fallbacks")
CALLS = "calls"
COUNTS = (*SLIPS, CALLS)
COUNTING = threading.Lock()  # a model's moves may end on several threads

MAY_SAMPLE = "If it samples, it may differ from its own earlier play."
SAMPLES_MOVES = "It samples its moves, so it may differ from its own earlier play."


@runtime_checkable
class Agent(Protocol):
    """Anything that chooses a move from one seat's view."""

    def act(self, view: PlayerView) -> int:
        """One of `view.legal_actions`."""


@dataclass(frozen=True)
class Hint:
    action: int
    policy: dict[int, float]  # likeliest first
    tricks: tuple[float, ...] = ()  # the chance of ending the hand with 0, 1, ... tricks; only networks say
    values: dict[int, float] = field(default_factory=dict)  # points over `action`; only `expert` says

    @property
    def expected_tricks(self) -> float:
        return sum(tricks * chance for tricks, chance in enumerate(self.tricks))


class Player(ABC):
    """Chooses in many positions at once. All its chance comes from them, so a batch changes no choice."""

    is_slow = False  # a move takes so long that small batches are as fast
    is_costly = False  # a move takes milliseconds, so it pays to draw more from each match
    runs_python = False  # a move calls a user's code, which threads must not do at the same time
    has_policy = False  # `policy` gives its true probabilities
    remembers = False  # `start` gives a player for that seat alone
    is_recurrent = False  # all that it remembers is a network's state, so many seats can be asked at once
    plays_in_turn = False  # what it remembers outlasts a match, so it takes its matches one after another
    calls_at_once = 0  # how many prompts a language model may have before it
    calls_in_batches = False  # it takes them in one call, and not on a thread each
    prompts_answered = 0
    weights_file: Path | None = None
    trained_on: Mapping[str, Any] = {}  # the rule options of those weights
    transcript_file: Path | None = None

    def __init__(self, seed: int = 0) -> None:
        self._key = np.uint64(substream(np.uint64(checked_seed(seed)), AGENTS_STREAM))
        self._moves = 0
        self.slips = Counter[str]()

    @property
    def agent(self) -> object:
        """The object that `make_agent` gave."""
        return self

    @property
    def batch_size(self) -> int:
        """The most positions for one call, since Ctrl-C has to wait for that call to end."""
        return 16 if self.is_slow else 2**20

    @property
    def remembers_in_objects(self) -> bool:
        """Whether each seat of each match needs a player from `start`, which is asked a turn at a time."""
        return self.remembers and not self.is_recurrent

    @property
    def caveat(self) -> str:
        """What to know of its hints. Nothing, if it uses no chance."""
        return ""

    def compiled_network(self) -> Any:
        """The `CompiledNetwork` that it plays or searches by, if it has one."""
        return None

    def reviewer(self) -> Any:
        """The `Reviewer` that values moves by its search, if it has one."""
        return None

    def expect(self, seats: int, reuse_copies: bool = False) -> None:  # noqa: B027 (most can fill any number)
        """It will fill up to this many seats at once. A copy of an agent may serve match after match."""

    def start(self, seat: int) -> "Player":
        """Who acts for a seat through one new match."""
        return self

    def first_state(self) -> Array:
        """Of a recurrent player."""
        raise NotImplementedError

    def recalling(self, memory: Memory) -> "Player":
        """The same recurrent player, with its states in `memory`."""
        raise NotImplementedError

    def finish(self, occupant: "Player") -> None:  # noqa: B027 (most keep nothing)
        """The match of a player that `start` gave is over."""

    @abstractmethod
    def _choose(self, positions: TableArray) -> Array:
        """A legal action for each position. The positions are its to overwrite."""

    def _choose_and_count(self, positions: TableArray) -> tuple[Array, Counter[str]]:
        """The same, with the `COUNTS` of just these moves."""
        return self._choose(positions), Counter()

    def act_batch(self, positions: TableArray) -> Array:
        positions["rng"] ^= self._key
        return self._choose(positions)

    def policy(self, positions: TableArray) -> Array:
        """`[position, action]`. Without `has_policy`, all is on the move that it makes."""
        return certainties(self.act_batch(positions))

    def hint(self, position: TableArray) -> Hint:
        """Its move in one position, and how sure it is."""
        action = int(self.act_batch(position.copy())[0])
        if not self.has_policy:
            return Hint(action, {action: 1.0})
        return Hint(action, likeliest_first(dict(enumerate(self.policy(position)[0].tolist()))))

    def act(self, view: PlayerView) -> int:
        """One of `view.legal_actions`."""
        position = position_of(view)
        position["rng"] = self._stream_of(self._moves)
        self._moves += 1
        return int(self._choose(position)[0])

    def _stream_of(self, move: int) -> Seed:
        """A view brings no random stream."""
        return substream(self._key, move)


class PolicyPlayer(Player):
    """A player that can tell how likely each of its moves is."""

    has_policy = True

    def probabilities(self, view: PlayerView) -> Array:
        """The chance that `act` takes each of the 69 actions."""
        return self.policy(position_of(view))[0]


def likeliest_first(chances: dict[int, float]) -> dict[int, float]:
    return dict(sorted((item for item in chances.items() if item[1]), key=lambda item: -item[1]))


def certainties(actions: Array) -> Array:
    """`[row, action]`: the probabilities of an agent that is sure to take `actions[row]`."""
    return np.eye(NUM_ACTIONS).take(actions, 0)


def masks_of(positions: TableArray, canonical_suits: bool = False) -> Array:
    masks = np.empty((len(positions), NUM_ACTIONS), np.int8)
    fill_masks(positions, np.arange(len(positions)), positions["seat"].copy(), canonical_suits, masks)
    return masks


def position_of(view: PlayerView) -> TableArray:
    """A batch of one, from the view of a seat whose turn it is."""
    position = table_of(view)
    if view.to_act != view.seat:
        raise BlukeError(f"it is not the turn of seat {view.seat}, so there is nothing to choose")
    return position


def view_at(positions: TableArray, row: int = 0) -> PlayerView:
    return view_of(positions[row:], int(positions["seat"][row]))
