"""Calling a user's model, which may be a torch module, without importing torch for one that is not."""

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bluke_env.engine.state import Array


def call_model(model: Callable[[Any], Any], inputs: Array) -> Any:
    """A torch module runs on its own device, in evaluation mode, and is left in the mode that it had."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(model, torch.nn.Module):
        return model(inputs)
    tensor = torch.from_numpy(inputs)
    if own := list(itertools.chain(model.parameters(), model.buffers())):
        dtype = next((each.dtype for each in own if each.is_floating_point()), tensor.dtype)
        tensor = tensor.to(own[0].device, dtype)
    modes = [(part, part.training) for part in model.modules()]
    model.eval()
    try:
        with torch.no_grad():
            return model(tensor)
    finally:
        model.train(modes[0][1])
        for part, was_training in modes:  # some may have been frozen on their own
            if part.training != was_training:
                part.training = was_training


def as_array(answer: Any) -> Array | None:
    """A model's answer as an array of numbers, or None if it is no such thing."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(answer, torch.Tensor):
        answer = answer.detach().cpu()
        answer = answer.float() if answer.dtype == torch.bfloat16 else answer
    try:
        array = np.asarray(answer)
    except (ValueError, TypeError, RuntimeError):
        return None
    return array if array.dtype.kind in "biuf" else None


@contextlib.contextmanager
def one_torch_thread() -> Iterator[None]:
    """PyTorch's own threads wait by spinning, so they crawl when another program holds a core."""
    torch = sys.modules.get("torch")
    with contextlib.ExitStack() as restore:
        # Setting it, even to the same number, discards torch's compiled kernels.
        if torch is not None and (threads := torch.get_num_threads()) > 1:
            torch.set_num_threads(1)
            restore.callback(torch.set_num_threads, threads)
        yield
