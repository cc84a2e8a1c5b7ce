"""Calling a user's body, and holding its answer to the contract."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from bluke_env import BlukeError
from bluke_env.engine.cards import NUM_CARDS

MAX_STATE = 65_536  # numbers for each seat
LEAST_CARD_LOGIT = -1e4


class BodyOutput(NamedTuple):
    """What a body may return in place of bare features. Each tensor has a row for each observation."""

    features: Tensor
    """`[B, any width]`, for the bids, the forecast and the critic."""
    cards: Tensor | None = None
    """`[B, 54]`: a logit for each card, by the ids that the body is shown, in place of our card scores."""
    state: Tensor | None = None
    """The next state of a body that has `initial_state`, in the shape of the one that it was given."""


def has_memory(body: nn.Module) -> bool:
    return hasattr(body, "initial_state")


def initial_state(body: Any, rows: int) -> Tensor:
    state = body.initial_state(rows)
    if not (isinstance(state, Tensor) and state.shape[:1] == (rows,) and state.dtype != torch.bfloat16):
        raise BlukeError(
            f"must give one tensor of shape [{rows}, ...] as initial_state({rows}), not {_described(state)}"
        )
    if not 0 < state.shape[1:].numel() <= MAX_STATE:
        raise BlukeError(f"must have a state of 1 to {MAX_STATE:,} numbers a row, not {_described(state)}")
    return state


def called(body: nn.Module, observations: Tensor, state: Tensor | None) -> BodyOutput:
    """Errors go on from the network's name."""
    answer = body(observations) if state is None else body(observations, state.clone())
    output = answer if isinstance(answer, BodyOutput) else BodyOutput(answer)
    rows = observations.shape[0]
    if not (_is_float(output.features) and output.features.shape[:-1] == (rows,)):
        raise BlukeError(
            f"must turn observations of shape {list(observations.shape)} into float features of shape "
            f"[{rows}, any width], bare or in a BodyOutput, but it returned {_described(output.features)}"
        )
    if output.cards is not None and not (_is_float(output.cards) and output.cards.shape == (rows, NUM_CARDS)):
        raise BlukeError(
            f"must give cards as float logits of shape [{rows}, {NUM_CARDS}], not {_described(output.cards)}"
        )
    if output.cards is not None:
        # A body's own mask must leave a card above the choices that are not open.
        output = output._replace(cards=output.cards.float().clamp(min=LEAST_CARD_LOGIT))
    if state is None:
        if output.state is not None:
            raise BlukeError("returns a state, so it needs a method initial_state(rows)")
        return output
    after = output.state
    if not (isinstance(after, Tensor) and (after.shape, _is_float(after)) == (state.shape, _is_float(state))):
        raise BlukeError(
            f"must return BodyOutput(features, state=...) with a state of the size and type that it was "
            f"given, {_described(state)}, not {_described(after)}"
        )
    return output._replace(state=after.to(state.dtype))


def _is_float(value: Any) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()


def _described(value: Any) -> str:
    return (
        f"{value.dtype} of shape {list(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
    )
