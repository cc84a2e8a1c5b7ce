"""Where batches of matches are played: here, on threads, or in other processes."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bluke_agents.interrupts import hang_up
from bluke_agents.networks.tensors import one_torch_thread
from bluke_agents.notices import noticed

_MOST_ON_WINDOWS = 60  # loky's limit there, where a process can wait on only 63 handles


class Here(Executor):
    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        future = Future[Any]()
        future.set_result(function(*arguments))
        return future


@contextlib.contextmanager
def threads(count: int) -> Iterator[Executor]:
    with one_torch_thread(), ThreadPoolExecutor(count) as pool:
        yield pool


@contextlib.contextmanager
def processes(count: int) -> Iterator[Executor]:
    """Unlike the standard library's, these workers do not run the caller's script again."""
    from joblib.externals import loky

    count = min(count, _MOST_ON_WINDOWS) if sys.platform == "win32" else count
    others = set(multiprocessing.active_children())
    pool = loky.ProcessPoolExecutor(
        count, initializer=_prepare, initargs=(os.getpid(), noticed), env={"OMP_NUM_THREADS": "1"}
    )
    with pool:
        try:
            yield pool
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


def _prepare(parent: int, already_noticed: set[Path]) -> None:
    noticed.update(already_noticed)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    for number in (signal.SIGINT, *hang_up()):  # a terminal sends these to every process
        signal.signal(number, signal.SIG_IGN)


def _end_with(parent: int) -> None:
    """A parent that is killed outright cannot end its workers."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
