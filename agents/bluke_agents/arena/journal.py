"""A file of JSON lines that grows as work finishes, so that the same call can continue it."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import BaseModel

from bluke_env import BlukeError
from bluke_env.disk import Kind, has_content, held, write_whole, writing_to
from bluke_env.errors import shown
from bluke_env.files import PathLike, open_text, real_path

JOURNAL_FORMAT = 1
JOURNAL = Kind("a file of work to continue", r'\{"format": "bluke-')


@contextlib.contextmanager
def journal(
    path: PathLike | None, kind: str, about: dict[str, Any], line_type: type[BaseModel]
) -> Iterator[tuple[list[Any], Callable[[BaseModel], None]]]:
    """The lines so far, and a function that adds one. A file that is `about` other work is refused."""
    if path is None:
        yield [], lambda line: None
        return
    target = real_path(path)
    header = json.loads(json.dumps({"format": kind, "format_version": JOURNAL_FORMAT} | about))

    def append(line: BaseModel) -> None:
        with writing_to(path), target.open("a", encoding="utf-8") as file:
            file.write(line.model_dump_json(exclude_defaults=True) + "\n")
            file.flush()
            os.fsync(file.fileno())

    with held(path):
        texts = _whole_lines(path, header) if has_content(path) else []
        try:
            lines = list(map(line_type.model_validate_json, texts))
        except ValueError:
            raise BlukeError(f"cannot continue {path}: one of its lines is damaged") from None
        write_whole(path, "".join(f"{text}\n" for text in (json.dumps(header), *texts)))
        yield lines, append


def _whole_lines(path: PathLike, header: dict[str, Any]) -> list[str]:
    with open_text(path) as file:
        try:
            found = json.loads(file.readline(1_000_000))
        except (ValueError, RecursionError):
            found = None
        if not isinstance(found, dict) or found.get("format") != header["format"]:
            raise BlukeError(f"{path} exists, and is not a {header['format']} file: choose another")
        for key, value in header.items():
            if found.get(key) != value:
                raise BlukeError(
                    f"cannot continue {path} with {key} {shown(value)}: "
                    f"it was begun with {shown(found.get(key))}"
                )
        texts = [line.strip() for line in file if line.strip()]
    return texts[:-1] if texts and not texts[-1].endswith("}") else texts  # a kill can cut the last one short
