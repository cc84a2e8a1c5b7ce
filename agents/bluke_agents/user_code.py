"""A user's code, named as `module:attribute`."""

import pkgutil
import re
import sys
from pathlib import Path
from typing import Any

from bluke_env import BlukeError

_IMPORT_PATH = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")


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
    code = getattr(code, "func", code)  # of a functools.partial
    named = code if hasattr(code, "__qualname__") else type(code)
    return f"{named.__module__}:{named.__qualname__}"
