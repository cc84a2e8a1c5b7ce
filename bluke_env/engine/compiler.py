"""Numba's compiler, without the work that it would repeat.

Numba optimizes every function and turns it into machine code, and does so again inside each caller. Here a
callee is only translated, and what Python calls is optimized once, with all its callees inlined.
"""

import contextlib
import gc
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from numba.core import codegen, compiler, registry, types
from numba.core.typing import templates

_TARGET = registry.cpu_target
_SILENT_SECONDS = 1.0
_WRAPPER, _MOST_BLOCKS = "_ZN7cpython", 150


class Entry(registry.CPUDispatcher):
    """Python calls it as any function of Numba's. Compiled code sees its `_callee` instead."""

    def __init__(
        self, function: Callable[..., Any], variables: dict[str, Any], options: dict[str, Any]
    ) -> None:
        super().__init__(function, variables, options, pipeline_class=_EntryCompiler)
        self._callee = callee_type(function, options)

    @property
    def _numba_type_(self) -> Any:
        return self._callee


def callee_type(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    translated: dict[tuple[Any, ...], Any] = {}

    class Call(templates.AbstractTemplate):
        key = function

        def generic(self, args: tuple[Any, ...], kws: dict[str, Any]) -> Any:
            args = tuple(map(_widened, args))
            if args not in translated:
                translated[args] = _translate(function, args, options)
            return translated[args].signature

        def get_impl_key(self, sig: Any) -> Any:
            return translated[sig.args].fndesc

    return types.Function(Call)


def _widened(kind: Any) -> Any:
    """Or a function would be translated again for each constant and each width of integer."""
    kind = types.unliteral(kind)
    return types.int64 if kind in types.integer_domain - {types.uint64} else kind


def _translate(function: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    _WAIT.tell()
    flags: Any = compiler.Flags()
    context = _TARGET.target_context
    _TARGET.options.parse_as_flags(flags, options | {"no_cpython_wrapper": True, "forceinline": True})
    flags.no_compile = True
    library = _CalleeLibrary(context.codegen(), function.__qualname__)
    result = compiler.compile_extra(_TARGET.typing_context, context, function, args, None, flags, {}, library)
    context.insert_user_function(result.fndesc, result.fndesc, [library])
    return result


class _EntryLibrary(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def add_ir_module(self, module: Any) -> None:
        # Unpacking dozens of arrays from Python is slow to optimize, and slow whether or not it is.
        for function in module.functions:
            if function.name.startswith(_WRAPPER) and len(function.blocks) > _MOST_BLOCKS:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)


class _CalleeLibrary(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _EntryCompiler(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _EntryLibrary(_TARGET.target_context.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        with _WAIT.timing():
            return super().compile_extra(function)


class _Wait:
    """The time that this process has spent compiling."""

    def __init__(self) -> None:
        self._seconds, self._since, self._has_told = 0.0, float("inf"), False

    @contextlib.contextmanager
    def timing(self) -> Iterator[None]:
        # The compiler makes many objects and frees few, so looking for garbage is wasted.
        self._since, was_collecting = time.perf_counter(), gc.isenabled()
        gc.disable()
        try:
            self.tell()
            yield
        finally:
            self._seconds += time.perf_counter() - self._since
            self._since = float("inf")
            if was_collecting:
                gc.enable()

    def tell(self) -> None:
        if self._has_told or self._seconds + max(time.perf_counter() - self._since, 0) < _SILENT_SECONDS:
            return
        self._has_told = True
        is_first = multiprocessing.parent_process() is None and os.environ.get("RANK", "0") == "0"
        if is_first and sys.stderr is not None and sys.stderr.isatty():
            print("Bluke is compiling for this processor. Later runs start at once.", file=sys.stderr)


_WAIT = _Wait()
