"""Paths as people type them, text as they save it, and files that are never half there."""

import contextlib
import io
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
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


@contextlib.contextmanager
def writing_to(path: PathLike) -> Iterator[None]:
    """Name the path in any fault of the disk."""
    try:
        yield
    except OSError as error:
        raise BlukeError(f"cannot write {path}: {error.strerror or error}") from None


def partial_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def _is_stream(path: PathLike) -> bool:
    """Whether it is a device or a pipe, such as /dev/stdout, which must not be replaced."""
    found = user_path(path)
    return found.exists() and not found.is_file()


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole and on the disk. Links and modes stay."""
    with writing_to(path):
        if _is_stream(path):
            with user_path(path).open("wb") as file:
                yield file
            return
        target = real_path(path)
        partial = partial_path(target)
        try:
            with partial.open("wb") as file:
                with contextlib.suppress(OSError):  # the file is new, or its disk keeps no modes
                    shutil.copymode(target, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            with contextlib.suppress(OSError):
                partial.unlink()


def write_whole(path: PathLike, content: bytes | str) -> None:
    with replacing(path) as file:
        file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)


def check_writable(*outputs: PathLike | None, inputs: Iterable[PathLike] = ()) -> None:
    """Before the work, refuse an output that cannot be written, or would replace another or an input."""
    taken = {real_path("/dev/stdout"): "standard output", real_path("/dev/stderr"): "standard error"}
    taken |= {real_path(path): f"the input {path}" for path in inputs}
    for path in (each for each in outputs if each is not None):
        target = real_path(path)
        with writing_to(path):
            if target.is_dir():
                raise BlukeError(f"cannot write {path}: it is a folder")
            if _is_stream(path):
                continue
            if target in taken:
                raise BlukeError(f"cannot write {path}: it is the same file as {taken[target]}")
            if target.exists() and not os.access(target, os.W_OK):
                raise BlukeError(f"cannot write {path}: it is read-only")
            tempfile.TemporaryFile(dir=target.parent).close()
        taken[target] = f"the output {path}"
