"""Files that are never half there, never have two writers, and replace only their own kind."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import filelock

from bluke_env.errors import BlukeError
from bluke_env.files import PathLike, open_text, real_path, user_path

_ENOUGH_TO_TELL = 65_536  # characters


class Kind(NamedTuple):
    """A kind of file, known by a pattern that its start matches."""

    name: str
    start: str


@contextlib.contextmanager
def writing_to(path: PathLike) -> Iterator[None]:
    """Name the path in any fault of the disk."""
    try:
        yield
    except OSError as error:
        raise BlukeError(f"cannot write {path}: {error.strerror or error}") from None


def partial_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def lock_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.lock")


def is_stream(path: PathLike) -> bool:
    """Whether it is a device or a pipe, such as /dev/stdout, which must not be replaced."""
    found = user_path(path)
    with writing_to(path):
        return found.exists() and not found.is_file() and not found.is_dir()


def has_content(path: PathLike) -> bool:
    found = user_path(path)
    return found.is_file() and found.stat().st_size > 0


def check_writable(path: PathLike, kind: Kind) -> None:
    with writing_to(path):
        if is_stream(path):
            return
        target = real_path(path)
        if target.is_dir():
            raise BlukeError(f"cannot write {path}: it is a folder")
        if target.exists() and not os.access(target, os.W_OK):
            raise BlukeError(f"cannot write {path}: it is read-only")
        tempfile.TemporaryFile(dir=target.parent).close()
        if has_content(path):
            with open_text(path) as file:
                start = file.read(_ENOUGH_TO_TELL).lstrip()
            if start and not re.match(kind.start, start, re.IGNORECASE):
                raise BlukeError(f"cannot write {path}: it exists, and is not {kind.name}")


@contextlib.contextmanager
def held(path: PathLike) -> Iterator[None]:
    """Keep other writers from a path, and clear what a killed one left. A thread may hold it twice."""
    if is_stream(path):
        yield
        return
    target = real_path(path)
    with contextlib.ExitStack() as release:
        with writing_to(path):
            target.parent.stat()  # the lock would make a folder that is missing
            lock = filelock.FileLock(lock_path(target), timeout=0, is_singleton=True)
            try:
                release.enter_context(lock)
            except filelock.Timeout:
                raise BlukeError(f"cannot write {path}: another process is writing it") from None
        if lock.lock_counter == 1:
            _remove(partial_path(target))
            release.callback(_remove, lock_path(target))
        yield


@contextlib.contextmanager
def replacing(path: PathLike, destination: Callable[[], PathLike] | None = None) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole and on the disk. Links and modes stay.

    `destination` is asked at the end for a place in the same folder to take instead.
    """
    with held(path), writing_to(path):
        if is_stream(path):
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
            partial.replace(real_path(destination()) if destination else target)
        finally:
            _remove(partial)


@contextlib.contextmanager
def making_folder(path: PathLike) -> Iterator[Path]:
    """A folder to fill, which appears at `path` only once it is whole."""
    target = real_path(path)
    with writing_to(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        with held(path):
            if target.exists():
                raise BlukeError(f"{path} already exists: choose another folder")
            partial = partial_path(target)
            partial.mkdir()
            try:
                yield partial
                partial.rename(target)
            finally:
                _remove(partial)


def write_whole(path: PathLike, content: bytes | str) -> None:
    with replacing(path) as file:
        file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with contextlib.suppress(OSError):
        path.unlink()
