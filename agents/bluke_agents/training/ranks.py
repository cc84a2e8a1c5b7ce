"""The processes of a run: one, or as many as `torchrun` started."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from bluke_env import BlukeError

# The others wait this long while rank 0 rates the network. A rank that dies is noticed at once.
_PATIENCE = timedelta(minutes=30)


class Ranks:
    """With one process, every method is trivial."""

    def __init__(self, device: torch.device, rank: int = 0, count: int = 1) -> None:
        self.device, self.rank, self.count = device, rank, count

    @property
    def writes(self) -> bool:
        return self.rank == 0

    def average_gradients(self, parameters: Sequence[Any]) -> None:
        if self.count > 1:
            gradients = [parameter.grad.view(-1) for parameter in parameters]
            total = torch.cat(gradients)
            with _naming_lost_ranks():
                dist.all_reduce(total)
            for gradient, part in zip(gradients, total.split([len(each) for each in gradients]), strict=True):
                torch.div(part, self.count, out=gradient)

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value, in rank order, on every rank."""
        values = [value] * self.count
        if self.count > 1:
            with _naming_lost_ranks():
                dist.all_gather_object(values, value)
        return values


@contextlib.contextmanager
def _naming_lost_ranks() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = str(error).splitlines()[0]
        raise BlukeError(f"lost contact with another rank; continue with --resume ({cause})") from error


@contextlib.contextmanager
def joined_ranks(device_name: str) -> Iterator[Ranks]:
    """Join the process group that `torchrun` describes in the environment, if there is one."""
    device = choose_device(device_name, int(os.environ.get("LOCAL_RANK", "0")))
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Ranks(device)
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield Ranks(device, dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()


def choose_device(name: str, local_rank: int = 0) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda":
        name = f"cuda:{local_rank}"
    present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    present += ["mps"] * torch.backends.mps.is_available()
    if name not in present:
        raise BlukeError(f"device {name!r} is not available; this machine has {', '.join(present)}")
    return torch.device(name)
