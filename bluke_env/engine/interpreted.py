"""Running `@compiled` functions as plain Python, under `NUMBA_DISABLE_JIT=1`.

Compiled code widens each number that it reads to 64 bits. NumPy would keep an int8 an int8, and overflow.
So arrays and records are handed over in forms that give Python numbers.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np


def interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        with np.errstate(over="ignore"):  # seeds are meant to wrap around
            return _widened(function(*map(_widened, arguments)))

    return call


def _widened(value: Any) -> Any:
    if type(value) is int:
        return (value + 2**63) % 2**64 - 2**63
    if type(value) is np.ndarray:
        return value.view(_Array)
    if isinstance(value, np.void):
        return _Record(value)
    if isinstance(value, np.generic) and not isinstance(value, np.uint64):
        return value.item()
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_widened, value))
    return value


class _Array(np.ndarray):
    def __getitem__(self, index: Any) -> Any:
        return _widened(super().__getitem__(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, value.record if isinstance(value, _Record) else value)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))


class _Record:
    def __init__(self, record: np.void) -> None:
        vars(self)["record"] = record

    def __getattr__(self, name: str) -> Any:
        if name not in self.record.dtype.fields:
            raise AttributeError(name)
        return _widened(self.record[name])

    def __setattr__(self, name: str, value: Any) -> None:
        self.record[name] = value

    def __dir__(self) -> tuple[str, ...]:
        """The fields, for a debugger to list."""
        return self.record.dtype.names
