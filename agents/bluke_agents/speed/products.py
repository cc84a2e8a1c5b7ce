"""How much of training is the network's own matrix products: the rest is all that tuning could save."""

import math
import os
import time
from typing import Any, NamedTuple

import torch
from torch import nn

from bluke_agents.training import muon
from bluke_agents.training.ranks import Ranks
from bluke_agents.training.rollouts import compiled
from bluke_agents.training.runs.setup import set_up_run
from bluke_agents.training.trainer import Trainer

_SPARSE = [f"_{layer}Linear{way}" for layer in ("Sparse", "Picked") for way in ("", "Backward")]
_PRODUCTS = {"aten::mm", "aten::addmm", *_SPARSE}
_UPDATES = 4


class Percentages(NamedTuple):
    products: float
    compiled_hands: float  # in which the profiler cannot tell the network's products from the engine's work


def plain_body(shape: tuple[int, ...]) -> nn.Module:
    """Stands for a user's network."""
    layers = nn.Linear(math.prod(shape), 128), nn.GELU(), nn.Linear(128, 128), nn.GELU()
    return nn.Sequential(nn.Flatten(), *layers)


def percentages(**settings: Any) -> Percentages:
    """Of the time of some updates on one thread."""
    ranks = Ranks(torch.device("cpu"))
    trainer = Trainer(set_up_run(None, settings | {"threads": 1, "device": "cpu"}, None, False, ranks), ranks)
    trainer.update(0.0)
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or the profiler announces itself
    with torch.autograd.profiler.profile() as profile:
        started = time.perf_counter()
        for _ in range(_UPDATES):
            trainer.update(0.0)
        seconds = time.perf_counter() - started

    def percent_in(names: set[str]) -> float:
        events = (each for each in profile.function_events if each.name in names and _is_networks(each))
        return 100 * sum(each.self_cpu_time_total for each in events) / 1e6 / seconds

    return Percentages(percent_in(_PRODUCTS), percent_in({compiled.PROFILED_AS}))


def _is_networks(event: Any) -> bool:
    return event is None or (event.name != muon.PROFILED_AS and _is_networks(event.cpu_parent))
