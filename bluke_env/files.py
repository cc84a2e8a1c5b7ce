"""Reading text as people save it, and writing files that are never half there."""

import contextlib
import io
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TextIO

from bluke_env.errors import BlukeError

PathLike = str | os.PathLike[str]


def text_encoding(start: bytes) -> str:
    """UTF-8, with or without a byte-order mark, or UTF-16, as Windows tools often save it."""
    return "utf-16" if start[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"


def open_text(path: PathLike) -> TextIO:
    try:
        file = Path(path).open("rb")  # noqa: SIM115 (the wrapper closes it)
        return io.TextIOWrapper(file, text_encoding(file.peek(2)), errors="replace")
    except OSError as error:
        raise BlukeError(f"cannot read {path}: {error.strerror}") from None


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole and on the disk."""
    path = Path(path)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise BlukeError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_whole(path: PathLike, content: bytes | str) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def check_writable(path: PathLike | None) -> None:
    """Refuse an output path, if there is one, before the work that would fill it."""
    if path is None:
        return
    path = Path(path)
    if path.is_dir():
        raise BlukeError(f"cannot write {path}: it is a folder")
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise BlukeError(f"cannot write {path}: {error.strerror}") from None
