"""A command's output files. They are claimed before the work, and destroy no other work."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from bluke_agents.notices import warn
from bluke_env import BlukeError, Record
from bluke_env.disk import Kind, check_writable, has_content, held, is_stream, replacing, write_whole
from bluke_env.files import PathLike, real_path
from bluke_env.record.writing import record_text

RUN_FILES = {
    "checkpoint": "checkpoint.pt",
    "config": "config.toml",
    "weights": "weights.safetensors",
    "best_weights": "best.safetensors",
    "metrics": "metrics.jsonl",
    "curve": "curve.png",
    "evaluation": "evaluation.json",
    "tensorboard": "tensorboard",
    "stopped": "stopped",
}

_claimed: set[Path] = set()  # by this process, whose own locks would let it in again


class Output:
    """Without a path, it writes nothing. An unfinished result goes beside an earlier one, not over it."""

    def __init__(self, path: PathLike | None) -> None:
        self.path, self._aside = path, None
        if path is not None and has_content(path):
            target = real_path(path)
            tags = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
            names = (target.with_name(f"{target.stem}.unfinished{tag}{target.suffix}") for tag in tags)
            self._aside = next(name for name in names if not name.exists())

    def write(self, content: str | bytes, is_finished: bool = True) -> None:
        if self.path is not None:
            write_whole(self._destination(is_finished), content)
            if is_finished and self._aside is not None:
                self._aside.unlink(missing_ok=True)

    @contextlib.contextmanager
    def recording(self) -> Iterator[Callable[[Iterable[Record]], None]]:
        """A function that saves matches as they finish. They are kept if the play is cut short."""
        with contextlib.ExitStack() as stack:
            file, is_finished = None, True  # no file until there is a match

            def save(records: Iterable[Record]) -> None:
                nonlocal file
                if self.path is not None:
                    for record in records:
                        file = file or stack.enter_context(
                            replacing(self.path, lambda: self._destination(is_finished))
                        )
                        file.write(record_text(record).encode())

            try:
                yield save
            except (KeyboardInterrupt, BlukeError):
                is_finished = False
                stack.close()
                raise

    def tell_if_set_aside(self) -> None:
        if self._aside is not None and self._aside.exists():
            warn(f"{self.path} is as it was, and the unfinished result is in {self._aside}")

    def _destination(self, is_finished: bool) -> PathLike:
        assert self.path is not None
        return self.path if is_finished else self._aside or self.path


@contextlib.contextmanager
def claiming(
    *wanted: tuple[PathLike | None, Kind], in_use: Iterable[PathLike] = ()
) -> Iterator[list[Output]]:
    """Refuse any path that cannot take that kind of file, and keep other commands from them all."""
    taken = {real_path("/dev/stdout"): "standard output", real_path("/dev/stderr"): "standard error"}
    taken |= {real_path(path): str(path) for path in in_use}
    with contextlib.ExitStack() as stack:
        for path, kind in wanted:
            if path is None or is_stream(path):
                continue
            if (target := real_path(path)) in taken:
                raise BlukeError(f"cannot write {path}: it is the same file as {taken[target]}")
            check_output(path, kind)
            taken[target] = f"the output {path}"
            if target in _claimed:
                raise BlukeError(
                    f"cannot write {path}: another process is writing it, or another call in this one"
                )
            stack.enter_context(held(path))
            _claimed.add(target)
            stack.callback(_claimed.remove, target)
        outputs = [Output(path) for path, _ in wanted]
        for output in outputs:
            stack.callback(output.tell_if_set_aside)
        yield outputs


def check_output(path: PathLike, kind: Kind) -> None:
    check_writable(path, kind)
    if _belongs_to_run(real_path(path)):
        raise BlukeError(f"cannot write {path}: it belongs to a training run")


def _belongs_to_run(path: Path) -> bool:
    """It may be one that the run has yet to write, or one in the folder for TensorBoard."""
    named = [each for each in (path, path.parent) if each.name.lower() in RUN_FILES.values()]
    return any(
        each.with_name(RUN_FILES[mark]).exists() for each in named for mark in ("checkpoint", "config")
    )
