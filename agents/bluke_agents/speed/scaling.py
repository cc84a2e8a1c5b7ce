"""Start-up time, and how time and memory grow with tables and threads."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Iterator

from bluke_agents.speed.stepping import batch_loop
from bluke_agents.speed.timing import Figure, rates
from bluke_env.engine.state import TABLE

_FIRST_STEP = "import bluke_env; env = bluke_env.env(); env.reset(); env.last(); env.step(54)"


def startup_figures(seconds: float) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as cache:
        for name in ("First step, from a cold start", "First step, once compiled"):
            started = time.perf_counter()
            subprocess.run(
                [sys.executable, "-c", _FIRST_STEP], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True
            )
            yield Figure(name, time.perf_counter() - started, "s")


def scaling_figures(seconds: float) -> Iterator[Figure]:
    yield Figure("State of a table", TABLE.itemsize, "bytes")
    batch_loop(1)()
    for tables in (1_000, 10_000, 100_000):
        tracemalloc.start()
        step = batch_loop(tables)
        step()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield Figure(f"{tables:,} tables: time", 1e9 / rates(seconds, step)[0], "ns a table")
        yield Figure(f"{tables:,} tables: memory", peak / tables, "bytes a table")
    two, one = rates(seconds, batch_loop(16_384, threads=2), batch_loop(16_384))
    yield Figure("BatchEnv(16384, threads=2)", two, "decisions/s", "one thread", one)
