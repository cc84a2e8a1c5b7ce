"""A disk cache for compiled code that notices edits in other files."""

import contextlib
import functools
import hashlib
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from numba.core import caching, config

_FROM_IMPORT = re.compile(r"^from ([\w.]+) import ", re.MULTILINE)


class SourceKeyedCache(caching.FunctionCache):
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
