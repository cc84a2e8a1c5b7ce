"""The `@compiled` decorator: Numba, with a disk cache that notices edits in other files."""

import contextlib
import functools
import hashlib
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, config, registry
from numba.extending import register_jitable

from bluke_env.engine.interpreted import interpreted

Function = TypeVar("Function", bound=Callable[..., Any])

IS_COMPILING = not getattr(config, "DISABLE_JIT")  # noqa: B009 (set at import)

_FROM_IMPORT = re.compile(r"^from ([\w.]+) import ", re.MULTILINE)


def compiled(function: Function) -> Function:
    """Compile on first use. The code releases the GIL and cannot allocate: callers pass buffers.

    Without allocation there is no reference counting, which otherwise dominates small functions.
    """
    return _compile(function)


def compiled_loosely(function: Function) -> Function:
    """As `compiled`, but sums of floats may be reordered and fused, which lets them use vector registers."""
    return _compile(function, fastmath={"reassoc", "contract"})


def inlined(function: Function) -> Function:
    """For arithmetic that serves both: Python calls it as it is, on arrays too, and compiled code can."""
    return cast(Function, register_jitable(_nrt=False, forceinline=True)(function))


def native(intrinsic: Any, plain: Callable[..., Any]) -> Any:
    """The intrinsic or, under `NUMBA_DISABLE_JIT=1`, the same in plain Python."""
    return intrinsic if IS_COMPILING else plain


def _compile(function: Function, **options: Any) -> Function:
    if not IS_COMPILING:
        return cast(Function, interpreted(function))
    options |= {
        "nogil": True,
        "error_model": "numpy",
        "_nrt": False,
        "no_cfunc_wrapper": True,
        "forceinline": True,
    }
    dispatcher: Any = numba.njit(**options)(function)
    # Numba raises when it finds no writable folder; each process then compiles for itself.
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _SourceKeyedCache(function)
    return cast(Function, dispatcher)


def cpu_has(feature: str) -> bool:
    """Whether the CPU that Numba compiles for has a feature, by LLVM's name for it."""
    _triple, _name, features = registry.cpu_target.target_context.codegen().magic_tuple()
    return IS_COMPILING and f"+{feature}" in features.split(",")


class _SourceKeyedCache(caching.FunctionCache):
    """Numba's own cache watches one file, so it keeps stale code when a callee or constant changes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._digest = _source_digest(function.__module__)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        self._open_index(sig, target_context.codegen())
        return super().load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        self._open_index(sig, data.codegen)
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)

    def _open_index(self, signature: Any, codegen: Any) -> None:
        # An index for each variant, because processes that share one race to number its entries.
        variant = repr((signature, codegen.magic_tuple(), getattr(config, "BOUNDSCHECK", None)))
        name = f"{self._impl.filename_base}.{hashlib.sha256(variant.encode()).hexdigest()[:12]}"
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, name, self._digest)


@functools.cache
def _source_digest(module: str) -> str:
    sources = sorted(_sources(module, {"bluke_env", module.partition(".")[0]}, seen=set()))
    return hashlib.sha256("".join(sources).encode()).hexdigest()


def _sources(module: str, packages: set[str], seen: set[str]) -> Iterator[str]:
    """The text of `module` and of all that it imports by `from ... import` out of `packages`."""
    path = getattr(sys.modules.get(module), "__file__", None)
    if path is None or module in seen or module.partition(".")[0] not in packages:
        return
    seen.add(module)
    source = Path(path).read_text(encoding="utf-8")
    yield source
    for imported in _FROM_IMPORT.findall(source):
        yield from _sources(imported, packages, seen)
