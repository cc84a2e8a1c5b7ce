"""Threads that share the tables of a batch. Compiled code releases the GIL, so they run at once."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise
from typing import Any

MAX_THREADS = 256


class Workers:
    """Runs a function on equal slices of `count` rows. The calling thread takes the first slice."""

    def __init__(self, threads: int, count: int) -> None:
        threads = min(threads, count)
        edges = [count * index // threads for index in range(threads + 1)]
        self._slices = [slice(*bounds) for bounds in pairwise(edges)]
        self._pool: ThreadPoolExecutor | None = None
        self._pool_process = 0

    def run(self, work: Callable[[slice], None]) -> None:
        if len(self._slices) == 1:
            work(self._slices[0])
            return
        # A forked child inherits the pool but none of its threads.
        if self._pool is None or self._pool_process != os.getpid():
            self._pool, self._pool_process = ThreadPoolExecutor(len(self._slices) - 1), os.getpid()
        others = [self._pool.submit(work, rows) for rows in self._slices[1:]]
        try:
            work(self._slices[0])
        finally:
            wait(others)
        for other in others:
            other.result()

    def close(self) -> None:
        if self._pool is not None and self._pool_process == os.getpid():
            self._pool.shutdown()
        self._pool = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_pool": None}
