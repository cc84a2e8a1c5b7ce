"""Copies of a user's agent, for the several seats that it fills at once."""

import io
import pickle
import random
import sys
import types
from typing import Any

import numpy as np

_CODE = (type, types.FunctionType, types.ModuleType)
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)


def copy_of(agent: Any) -> Any:
    """A deep copy that shares torch's parameters, which are large, and random generators, or all copies
    would draw alike. It raises for what cannot be copied, such as a lock or a connection.
    """
    torch = sys.modules.get("torch")
    kinds = (*_CODE, *_GENERATORS, *((torch.nn.Parameter, torch.Generator) if torch else ()))
    shared: list[Any] = []

    # Unlike `deepcopy`, a pickler lets us choose by type what is shared.
    class Writer(pickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            if not isinstance(part, kinds):
                return None
            if any(cell.cell_contents is agent for cell in getattr(part, "__closure__", None) or ()):
                raise TypeError(f"its function {getattr(part, '__name__', '')} is tied to the original")
            shared.append(part)
            return len(shared) - 1

    class Reader(pickle.Unpickler):
        def persistent_load(self, index: int) -> Any:
            return shared[index]

    file = io.BytesIO()
    Writer(file).dump(agent)
    file.seek(0)
    return Reader(file).load()
