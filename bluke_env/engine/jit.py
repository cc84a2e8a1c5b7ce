"""The `@compiled` decorator and its kin."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.core import config, registry

from bluke_env.engine.code_cache import SourceKeyedCache
from bluke_env.engine.compiler import Entry, callee_type
from bluke_env.engine.interpreted import interpreted

Function = TypeVar("Function", bound=Callable[..., Any])

IS_COMPILING = not getattr(config, "DISABLE_JIT")  # noqa: B009 (set at import)

_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """Compile on first use. The code releases the GIL and cannot allocate: callers pass buffers.

    Without allocation there is no reference counting, which otherwise dominates small functions.
    """
    return _compile(function, _OPTIONS)


def compiled_loosely(function: Function) -> Function:
    """As `compiled`, but sums of floats may be reordered and fused, which lets them use vector registers."""
    return _compile(function, _OPTIONS | {"fastmath": {"reassoc", "contract"}})


def inlined(function: Function) -> Function:
    """For arithmetic that serves both: Python calls it as it is, on arrays too, and compiled code can."""
    registry.cpu_target.typing_context.insert_global(function, callee_type(function, _OPTIONS))
    return function


def native(intrinsic: Any, plain: Callable[..., Any]) -> Any:
    """The intrinsic or, under `NUMBA_DISABLE_JIT=1`, the same in plain Python."""
    return intrinsic if IS_COMPILING else plain


def _compile(function: Function, options: dict[str, Any]) -> Function:
    if not IS_COMPILING:
        return cast(Function, interpreted(function))
    dispatcher: Any = Entry(function, {}, options)
    # Numba raises when it finds no writable folder; each process then compiles for itself.
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = SourceKeyedCache(function)
    return cast(Function, dispatcher)


def cpu_has(feature: str) -> bool:
    """Whether the CPU that Numba compiles for has a feature, by LLVM's name for it."""
    return IS_COMPILING and f"+{feature}" in _cpu()[2].split(",")


def cpu_name() -> str:
    return _cpu()[1]


def _cpu() -> tuple[str, str, str]:
    """Its triple, name and features."""
    return registry.cpu_target.target_context.codegen().magic_tuple()
