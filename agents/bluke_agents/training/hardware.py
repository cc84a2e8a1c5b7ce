"""Where a run computes: its ranks, device, precision and threads."""

import contextlib
import os
import random
from collections.abc import Iterator
from typing import Any

import joblib
import numpy as np
import torch

from bluke_agents.networks.precision import has_fast_bfloat16
from bluke_agents.training.ranks import Ranks, is_under_torchrun
from bluke_agents.training.runs.config import TrainConfig
from bluke_env.envs.workers import Workers


class Hardware:
    """Each thread takes a share of the tables or of a minibatch, and runs PyTorch alone.

    PyTorch's own threads would meet after every operation and wait by spinning, which gains little on
    small layers and is ruinous when another program holds a core.
    """

    def __init__(self, config: TrainConfig, ranks: Ranks) -> None:
        self.ranks, self.device = ranks, ranks.device
        automatic = config.precision == "auto" and has_fast_bfloat16(self.device)
        self.bfloat16 = automatic or config.precision == "bfloat16"
        self.threads = config.threads or _free_cores()
        self.workers = Workers(self.threads if self.device.type == "cpu" else 1)

    def mixed_precision(self, enabled: bool = True) -> Any:
        if not self.bfloat16:
            return contextlib.nullcontext()
        # Threads share the cache of cast weights, so how a reused weight's gradient rounds would be a race.
        return torch.autocast(self.device.type, torch.bfloat16, enabled, cache_enabled=False)

    def shares(self, rows: int, least: int) -> int:
        """How many threads can each be given at least `least` rows."""
        return max(min(self.workers.threads, rows // least), 1)

    @contextlib.contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Dropout and users' algorithms draw from the global generators, which are put back afterwards."""
        with torch.random.fork_rng(devices=[]), contextlib.ExitStack() as restore:
            restore.callback(random.setstate, random.getstate())
            restore.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
            random.seed(seed)
            np.random.seed(seed % 2**32)  # noqa: NPY002
            torch.default_generator.manual_seed(seed)
            if self.device.type != "cpu":
                # CUDA and MPS have generators of their own.
                backend = torch.get_device_module(self.device.type)
                restore.callback(backend.set_rng_state, backend.get_rng_state(self.device), self.device)
                backend.manual_seed(seed)
            yield


def _free_cores() -> int:
    """This rank's share of the cores that affinity, a container's limit and OMP_NUM_THREADS allow."""
    ranks_here = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    # For several ranks, torchrun sets that variable to 1 by itself.
    is_torchruns = is_under_torchrun() and ranks_here > 1 and os.environ.get("OMP_NUM_THREADS") == "1"
    cores = int(joblib.cpu_count()) // ranks_here
    return max(cores if is_torchruns else min(cores, torch.get_num_threads()), 1)
