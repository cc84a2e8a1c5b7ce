"""Paths as people type them, and text as they save it."""

import io
import json
import os
from pathlib import Path
from typing import BinaryIO, TextIO

from bluke_env.errors import BlukeError, shown

PathLike = str | os.PathLike[str]


def user_path(path: PathLike) -> Path:
    """`~` is home, as in a shell. A name such as `~mine.toml`, which is nobody's home, stays a name."""
    try:
        expanded = Path(os.path.expanduser(path))  # noqa: PTH111 (`Path.expanduser` raises for such names)
        if b"\0" in os.fsencode(expanded):
            raise ValueError
    except (TypeError, ValueError):
        raise BlukeError(f"{shown(path)} is not a path") from None
    # `Path` drops the dot of `./~`, which a second call would then take for home.
    return expanded.absolute() if str(expanded).startswith("~") else expanded


def real_path(path: PathLike) -> Path:
    """Where a path leads through all its links, whether or not anything is there."""
    return Path(os.path.realpath(user_path(path)))


def as_text(file: BinaryIO, start: bytes) -> TextIO:
    """UTF-8, with or without a byte-order mark, or UTF-16, as Windows tools often save it."""
    return io.TextIOWrapper(file, json.detect_encoding(start), errors="replace")


def open_text(path: PathLike) -> TextIO:
    try:
        file = user_path(path).open("rb")
        return as_text(file, file.peek())
    except OSError as error:
        raise BlukeError(f"cannot read {path}: {error.strerror}") from None
