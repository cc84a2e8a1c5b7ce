"""What an agent is: anything with `act(view)`. Built-in agents also act on whole batches."""

import contextlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from typing import Any, Protocol, runtime_checkable

import numpy as np

from bluke_env import BlukeError, Game, PlayerView, action_name
from bluke_env.encoders.writing import fill_masks
from bluke_env.engine.actions import NUM_ACTIONS
from bluke_env.engine.rng import AGENTS_STREAM, substream
from bluke_env.engine.state import Array, TableArray
from bluke_env.errors import as_integer, checked_seed
from bluke_env.game import concealed_table
from bluke_env.text.notation import describe_actions
from bluke_env.view import table_of, view_of

# What an agent may count in a Counter named `slips`, for the results to report.
RETRIES, FALLBACKS = SLIPS = ("retries", "fallbacks")

_SLACK = 2e-5  # in a sum of probabilities


@runtime_checkable
class Agent(Protocol):
    def act(self, view: PlayerView) -> int:
        """One of `view.legal_actions`."""


class AgentError(BlukeError):
    """A user's agent raised an exception or chose an illegal action."""


class Player(ABC):
    """An agent that reads views as table records, many at a time.

    All its chance comes from each view's `rng`, so a choice does not depend on the rest of the batch.
    """

    is_slow = False  # whether a move takes so long that small batches are as fast
    runs_python = False  # whether a move calls a user's code, which threads must not do at the same time
    seat_maker: Any = None  # the user's agent, if it has `new_match`

    def __init__(self, seed: int = 0) -> None:
        self._key = np.uint64(substream(np.uint64(checked_seed(seed)), AGENTS_STREAM))
        self._moves = 0
        self.slips = Counter[str]()

    @property
    def views_at_once(self) -> int:
        """How many views to give it in one call, since Ctrl-C has to wait for that call to end."""
        return 16 if self.is_slow else 2**20

    @abstractmethod
    def _choose(self, views: TableArray) -> Array:
        """A legal action for each view. The views are the agent's to overwrite."""

    def for_seat(self, seat: int) -> "Player":
        """Who acts for a seat through one new match."""
        return self

    def act_batch(self, views: TableArray) -> Array:
        views["rng"] ^= self._key
        return self._choose(views)

    def act_in(self, game: Game) -> int:
        """The move that `act_batch` would make, for the seat to act in a lone game."""
        return int(self.act_batch(concealed_table(game))[0])

    def act(self, view: PlayerView) -> int:
        views = views_to_act(view)
        views["rng"] = substream(self._key, self._moves)
        self._moves += 1
        return int(self._choose(views)[0])


class KnownPolicy(ABC):
    """An agent that can tell how likely each of its moves is, for many views at once."""

    @abstractmethod
    def batch_probabilities(self, views: TableArray) -> Array:
        """`[view, action]`."""

    def probabilities(self, view: PlayerView) -> Array:
        """The chance that `act` takes each of the 69 actions."""
        return self.batch_probabilities(views_to_act(view))[0]


class FixedAgent(Player, KnownPolicy):
    """A batch agent that uses no chance."""

    def batch_probabilities(self, views: TableArray) -> Array:
        return certainties(self._choose(views))


class ModelAgent(ABC):
    """A user's model. Once seated, it is asked about many views in one call, and checks its own answers."""

    batched = True  # whether the model itself takes them together

    def __init__(self) -> None:
        self._moves = 0

    @abstractmethod
    def choose(self, views: TableArray, name: str) -> Array:
        """A legal action for each view. `name` is what errors call the agent."""

    def act(self, view: PlayerView) -> int:
        return self._act_alone(views_to_act(view))

    def _act_alone(self, views: TableArray) -> int:
        views["rng"] = substream(np.uint64(self._moves), AGENTS_STREAM)
        self._moves += 1
        return int(self.choose(views, type(self).__name__)[0])


class GuestAgent(Player):
    """A user's agent, held to the rules. All but models are asked one view at a time."""

    runs_python = True

    def __init__(self, agent: Agent, name: str) -> None:
        super().__init__()
        self.agent, self.name = agent, name
        # A subclass with an `act` of its own must be heard through it.
        self._model = agent if isinstance(agent, ModelAgent) and type(agent).act is ModelAgent.act else None
        self.seat_maker = agent if callable(getattr(agent, "new_match", None)) else None
        self.is_slow = self._model is None or not self._model.batched or self.seat_maker is not None

    def for_seat(self, seat: int) -> Player:
        if self.seat_maker is None:
            return self
        try:
            occupant = self.seat_maker.new_match(seat)
        except Exception as error:
            raise AgentError(
                f"agent {self.name!r} raised {type(error).__name__}: {error} (in new_match({seat}))"
            ) from error
        if not callable(getattr(occupant, "act", None)):
            raise AgentError(
                f"new_match of agent {self.name!r} must return an object with a method act(view), "
                f"not {type(occupant).__name__}"
            )
        guest = GuestAgent(occupant, self.name)
        guest.slips = self.slips
        return guest

    def act(self, view: PlayerView) -> int:
        # Only the slips of this move are ours: the user's object may also sit elsewhere.
        slips = getattr(self.agent, "slips", None)
        before = slips.copy() if isinstance(slips, Counter) else None
        with blaming(self.name, view):
            choice = self.agent.act(view)
        if slips and before is not None:
            self.slips.update(slips - before)
        action = as_integer(choice)
        if action is None or action not in view.legal_actions:
            raise illegal_choice(self.name, choice, describe_position(view))
        return action

    def _choose(self, views: TableArray) -> Array:
        if self._model is not None:
            return self._model.choose(views, self.name)
        seats = views["seat"].tolist()
        return np.array([self.act(view_of(views[row:], seat)) for row, seat in enumerate(seats)], np.int64)


@contextlib.contextmanager
def blaming(name: str, where: PlayerView | TableArray) -> Iterator[None]:
    """Name the agent and the position, or the first of many, in whatever a user's code raises."""
    try:
        yield
    except Exception as error:
        position = describe_position(where) if isinstance(where, PlayerView) else position_at(where)
        raise AgentError(f"agent {name!r} raised {type(error).__name__}: {error} ({position})") from error


def illegal_choice(name: str, choice: Any, position: str) -> AgentError:
    action = as_integer(choice)
    chosen = " ".join(repr(choice).split()) if action is None else describe_actions([action])
    return AgentError(f"agent {name!r} chose the illegal action {chosen} ({position})")


def checked_probabilities(agent: Any, view: PlayerView) -> Array:
    """What `agent.probabilities(view)` gives, if that is a distribution over the legal actions."""
    try:
        chances = np.asarray(agent.probabilities(view), np.float64).reshape(NUM_ACTIONS)
    except AgentError:
        raise
    except Exception as error:
        raise AgentError(f"probabilities(view) failed: {error!r} ({describe_position(view)})") from error
    totals = chances.sum(), chances[[*view.legal_actions]].sum()
    if not (chances.min() >= 0 and all(abs(total - 1) <= _SLACK for total in totals)):
        raise unsound_probabilities(view)
    return chances


def unsound_probabilities(view: PlayerView) -> AgentError:
    return AgentError(f"probabilities(view) must sum to 1 over the legal actions ({describe_position(view)})")


def certainties(actions: Array) -> Array:
    """`[row, action]`: the probabilities of an agent that is sure to take `actions[row]`."""
    return np.eye(NUM_ACTIONS).take(actions, 0)


def masks_of(views: TableArray, canonical_suits: bool = False) -> Array:
    masks = np.empty((len(views), NUM_ACTIONS), np.int8)
    fill_masks(views, np.arange(len(views)), views["seat"].copy(), canonical_suits, masks)
    return masks


def views_to_act(view: PlayerView) -> TableArray:
    """A batch of one, from the view of a seat whose turn it is."""
    views = table_of(view)
    if view.to_act != view.seat:
        raise BlukeError(f"it is not the turn of seat {view.seat}, so there is nothing to choose")
    return views


def view_at(views: TableArray) -> PlayerView:
    """The first of a batch."""
    return view_of(views, int(views["seat"][0]))


def describe_position(view: PlayerView) -> str:
    trick = " ".join(action_name(card) for _, card in view.trick) or "empty"
    return (
        f"hand {view.hand_index + 1}, seat {view.seat} to {view.phase}, "
        f"holding {' '.join(map(action_name, view.hand))}, trick {trick}; "
        f"legal actions: {describe_actions(view.legal_actions)}"
    )


def position_at(views: TableArray) -> str:
    return describe_position(view_at(views))
