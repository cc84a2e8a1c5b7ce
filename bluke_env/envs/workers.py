"""Threads that share the tables of a batch. Compiled code releases the GIL, so they run at once."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise, starmap
from typing import Any, TypeVar

MAX_THREADS = 256

Result = TypeVar("Result")


class Workers:
    """Runs a function on equal slices of some rows. The calling thread takes the first slice."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._pool: ThreadPoolExecutor | None = None
        self._pool_process = 0

    def run(self, work: Callable[[slice], Result], count: int) -> list[Result]:
        """The result for each slice of `count` rows, in order."""
        if self.threads == 1 or count <= 1:
            return [work(slice(0, count))]
        shares = min(self.threads, count)
        first, *rest = starmap(slice, pairwise(count * index // shares for index in range(shares + 1)))
        # A forked child inherits the pool but none of its threads.
        if self._pool is None or self._pool_process != os.getpid():
            self._pool, self._pool_process = ThreadPoolExecutor(self.threads - 1), os.getpid()
        others = [self._pool.submit(work, rows) for rows in rest]
        try:
            own = work(first)
        finally:
            wait(others)
        return [own, *(other.result() for other in others)]

    def split(self, work: Callable[..., Result], *columns: Any) -> list[Result]:
        """The same for `work(*columns)`, where each thread gets a slice of every column."""
        if self.threads == 1:
            return [work(*columns)]
        return self.run(lambda share: work(*(column[share] for column in columns)), len(columns[0]))

    def close(self) -> None:
        if self._pool is not None and self._pool_process == os.getpid():
            self._pool.shutdown()
        self._pool = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_pool": None}
