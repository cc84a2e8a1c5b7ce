"""Start-up time, and how time and memory grow with tables and threads."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Iterator

from bluke_agents.speed.stepping import batch_loop
from bluke_agents.speed.timing import Figure, rates
from bluke_env.engine.state import TABLE

_EVALUATION = "import bluke_agents; bluke_agents.evaluate({!r}, deals=2, hand_sizes=[5, 4], workers=1)"
_FIRST_USES = {
    "The first env.step": "import bluke_env; env = bluke_env.env(); env.reset(); env.last(); env.step(54)",
    **{f"A short evaluation of {agent}": _EVALUATION.format(agent) for agent in ("ppo", "expert")},
}


def startup_figures(seconds: float) -> Iterator[Figure]:
    """The processor time of a new process, imports included."""
    for name, code in _FIRST_USES.items():
        command = [sys.executable, "-c", f"{code}; import time; print(time.process_time())"]
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            for state in ("with nothing compiled", "once compiled"):
                printed = subprocess.run(command, env=environment, check=True, capture_output=True).stdout
                yield Figure(f"{name}, {state}", float(printed), "s")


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
