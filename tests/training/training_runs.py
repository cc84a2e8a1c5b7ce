"""A tiny run, and ways to look at what it wrote."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from bluke_agents.training.run_folder import RunFolder

SMOKE = ["train", "--config", "smoke", "--hand-sizes", "3", "2", "4", "--threads", "1"]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def metrics(folder):
    return list(RunFolder(Path(folder)).read_metrics())


def same_weights(first, second):
    first, second = (load_file(Path(folder, "weights.safetensors")) for folder in (first, second))
    return all(torch.equal(first[name], second[name]) for name in first)
