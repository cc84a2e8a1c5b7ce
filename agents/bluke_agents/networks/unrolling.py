"""Learning through time: a recurrent body goes through each seat's decisions of a hand in their order."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from bluke_agents.networks.calling import BodyOutput

# A decision's `turn` is this many times a number for its seat's hand, plus its place in that hand.
# Places count from 1, or from 0 where the state is the match's first.
TURNS_IN_HAND = 16


def unrolled(
    step: Callable[[Tensor, Tensor], BodyOutput], observations: Tensor, states: Tensor, turns: Tensor
) -> BodyOutput:
    """A row goes on from the row of the turn before it, if that is here, and otherwise from its `states`."""
    numbers = turns.numpy(force=True)
    order = numbers.argsort()
    previous = order[np.searchsorted(numbers[order], numbers - 1)]
    previous[(numbers[previous] != numbers - 1) | (numbers % TURNS_IN_HAND == 0)] = -1

    def on_device(indices: np.ndarray) -> Tensor:
        return torch.from_numpy(indices).to(states.device)

    rows, rounds, outputs = np.flatnonzero(previous < 0), [], []
    state = states.index_select(0, on_device(rows))
    while len(rows):
        output = step(observations.index_select(0, on_device(rows)), state)
        rounds.append(rows)
        outputs.append(output)
        places = np.full(len(numbers) + 1, -1)  # the last is for rows with none before them
        places[rows] = np.arange(len(rows))
        rows = np.flatnonzero(places[previous] >= 0)
        assert output.state is not None
        state = output.state.index_select(0, on_device(places[previous[rows]]))
    back = on_device(np.concatenate(rounds).argsort())
    columns = zip(*outputs, strict=True)
    return BodyOutput._make(
        None if each[0] is None else torch.cat(each).index_select(0, back) for each in columns
    )


def shuffled_by_hand(turns: Tensor) -> Tensor:
    """A random order of the rows that keeps each seat's hand together."""
    hands, which = (turns.cpu() // TURNS_IN_HAND).unique(return_inverse=True)
    return torch.randperm(len(hands))[which].argsort(stable=True)
