"""A user's code, named as `module:attribute`."""

import functools
import pkgutil
import re
import site
import sys
import sysconfig
from pathlib import Path
from typing import Any

from bluke_env import BlukeError

_IMPORT_PATH = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")
_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


def is_import_path(text: str) -> bool:
    return bool(_IMPORT_PATH.fullmatch(text.strip()))


def load_users(kind: str, path: str) -> Any:
    """`kind` is what errors call it."""
    if not is_import_path(path):
        raise BlukeError(f"{kind} must be named as MODULE:ATTRIBUTE, such as my_file:{kind}, not {path!r}")
    # The `bluke` script, unlike `python`, does not put the current folder on the path.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(path.strip())
    except Exception as error:
        raise BlukeError(f"cannot load {kind} {path!r}: {type(error).__name__}: {error}") from error


def name_of(code: Any) -> str:
    """The name by which a function or class, or else an object's class, would be loaded."""
    if isinstance(code, functools.partial):
        keywords = (f"{key}={_argument(each)}" for key, each in code.keywords.items() if key != "seed")
        return f"{name_of(code.func)}({', '.join([*map(_argument, code.args), *sorted(keywords)])})"
    code = getattr(code, "_orig_mod", code)  # of a module from `torch.compile`
    named = code if hasattr(code, "__qualname__") else type(code)
    return f"{named.__module__}:{named.__qualname__}"


def _argument(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_argument, value))}]"
    return repr(value) if isinstance(value, int | float | str | None) else name_of(value).partition(":")[2]


def is_users(kind: type) -> bool:
    """Whether a class comes from the user's own files, not from Python, a library or Bluke."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if file is None or kind.__module__.startswith("bluke_"):
        return kind.__module__ == "__main__"
    return not any(Path(file).is_relative_to(folder) for folder in _LIBRARIES)
