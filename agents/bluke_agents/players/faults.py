"""What a user's agent can do wrong, told with its name and the position."""

import contextlib
from collections.abc import Iterator
from typing import Any

from bluke_agents.players.base import view_at
from bluke_env import BlukeError, action_name
from bluke_env.engine.state import TableArray
from bluke_env.errors import as_integer, harmless
from bluke_env.text.notation import describe_actions


class AgentError(BlukeError):
    """A user's agent raised an exception or chose an illegal action."""

    agent: str | None = None

    def __str__(self) -> str:
        return ("" if self.agent is None else harmless(f"agent {self.agent!r} ")) + super().__str__()


def fault(what: str, positions: TableArray, row: int = 0) -> AgentError:
    view = view_at(positions, row)
    trick = " ".join(action_name(card) for _, card in view.trick) or "empty"
    return AgentError(
        f"{what} (hand {view.hand_index + 1}, seat {view.seat} to {view.phase}, "
        f"holding {' '.join(map(action_name, view.hand))}, trick {trick}; "
        f"legal actions: {describe_actions(view.legal_actions)})"
    )


@contextlib.contextmanager
def blaming(name: str, positions: TableArray, row: int = 0) -> Iterator[None]:
    """Whatever is raised inside becomes that agent's error, unless an outer block names it again."""
    try:
        yield
    except AgentError as error:
        error.agent = name
        raise
    except Exception as error:
        blamed = fault(f"raised {type(error).__name__}: {error}", positions, row)
        blamed.agent = name
        raise blamed from error


def illegal_choice(choice: Any, positions: TableArray, row: int) -> AgentError:
    action = as_integer(choice)
    chosen = " ".join(repr(choice).split()) if action is None else describe_actions([action])
    return fault(f"chose the illegal action {chosen}", positions, row)


def unsound_probabilities(positions: TableArray, row: int) -> AgentError:
    return fault("must give probabilities(view) that sum to 1 over the legal actions", positions, row)
