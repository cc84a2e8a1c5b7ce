"""What an agent is: anything with `act(view)`. Built-in agents also act on whole batches."""

from abc import ABC, abstractmethod
from typing import Protocol, runtime_checkable

import numpy as np

from bluke_env import BlukeError, Game, PlayerView, action_name
from bluke_env.errors import as_integer, checked_seed
from bluke_env.kernel import (
    AGENTS_STREAM,
    NUM_ACTIONS,
    Array,
    TableArray,
    concealed_table,
    substream,
    table_of,
    view_of,
)
from bluke_env.telling import describe_actions


@runtime_checkable
class Agent(Protocol):
    def act(self, view: PlayerView) -> int:
        """One of `view.legal_actions`."""


class AgentError(BlukeError):
    """A user's agent raised an exception or chose an illegal action."""


class BatchAgent(ABC):
    """An agent that reads views as table records, many at a time.

    All its chance comes from each view's `rng`, so a choice does not depend on the rest of the batch.
    """

    thinks_long = False  # whether a move takes so long that small batches are as fast

    def __init__(self, seed: int = 0) -> None:
        self._key = np.uint64(substream(np.uint64(checked_seed(seed)), AGENTS_STREAM))
        self._moves = 0

    @abstractmethod
    def _choose(self, views: TableArray) -> Array:
        """A legal action for each view. The views are the agent's to overwrite."""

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


class FixedAgent(BatchAgent):
    """A batch agent that uses no chance."""

    def probabilities(self, view: PlayerView) -> Array:
        """The chance of each of the 69 actions."""
        return np.eye(1, NUM_ACTIONS, self.act(view))[0]


class GuestAgent(BatchAgent):
    """A user's agent, asked one view at a time and held to the rules."""

    thinks_long = True

    def __init__(self, agent: Agent, name: str) -> None:
        super().__init__()
        self.agent, self.name = agent, name

    def act(self, view: PlayerView) -> int:
        try:
            choice = self.agent.act(view)
        except Exception as error:
            raise AgentError(
                f"agent {self.name!r} raised {type(error).__name__}: {error} ({describe_position(view)})"
            ) from error
        action = as_integer(choice)
        if action is None or action not in view.legal_actions:
            chosen = repr(choice) if action is None else describe_actions([action])
            raise AgentError(
                f"agent {self.name!r} chose the illegal action {chosen} ({describe_position(view)})"
            )
        return action

    def _choose(self, views: TableArray) -> Array:
        seats = views["seat"].tolist()
        return np.array([self.act(view_of(views[row:], seat)) for row, seat in enumerate(seats)], np.int64)


def views_to_act(view: PlayerView) -> TableArray:
    """A batch of one, from the view of a seat whose turn it is."""
    if not isinstance(view, PlayerView):
        raise BlukeError(
            f"an agent needs a PlayerView, as env.unwrapped.view(agent) gives, not {type(view).__name__}"
        )
    if not view.legal_actions:
        raise BlukeError(f"it is not the turn of seat {view.seat}, so there is nothing to choose")
    return table_of(view)


def describe_position(view: PlayerView) -> str:
    trick = " ".join(action_name(card) for _, card in view.trick) or "empty"
    return (
        f"hand {view.hand_index + 1}, seat {view.seat} to {view.phase}, "
        f"holding {' '.join(map(action_name, view.hand))}, trick {trick}; "
        f"legal actions: {describe_actions(view.legal_actions)}"
    )
