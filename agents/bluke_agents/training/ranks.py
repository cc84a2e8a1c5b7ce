"""The processes of a run: one, or as many as `torchrun` started."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any, TypeVar, cast

import torch
import torch.distributed as dist
from torch import Tensor

from bluke_env import BlukeError

# The others wait this long while rank 0 rates the network. A rank that dies is noticed at once.
_PATIENCE = timedelta(minutes=30)

Result = TypeVar("Result")


class Ranks:
    """A lone process has no process groups, and every method is then trivial."""

    def __init__(self, device: torch.device, rank: int = 0, count: int = 1) -> None:
        self.device, self.rank, self.count = device, rank, count
        self.object_group: Any = None
        self.gradient_group: Any = None

    @property
    def writes(self) -> bool:
        return self.rank == 0

    def average(self, tensor: Tensor) -> None:
        """Make a tensor on the device the mean of every rank's."""
        if self.gradient_group is not None:
            with _naming_lost_ranks():
                dist.all_reduce(tensor, group=self.gradient_group)
            tensor /= self.count

    def equalize(self, buffer: Tensor) -> None:
        """Average a module's running statistics. Its counters and constants stay as they are."""
        if self.count > 1 and buffer.is_floating_point():
            mean = buffer.to(torch.float64 if buffer.is_cpu else buffer.dtype, copy=True).contiguous()
            self.average(mean)
            buffer.copy_(mean)

    def share(self, make: Callable[[], Result]) -> Result:
        """What `make` returns on rank 0, or the error that it raises there, on every rank."""
        if self.count == 1:
            return make()
        outcome: list[Any] = [None]
        if self.writes:
            try:
                outcome = [make()]
            except BlukeError as error:
                outcome = [error]
        with _naming_lost_ranks():
            dist.broadcast_object_list(outcome, 0, group=self.object_group)
        if isinstance(outcome[0], BlukeError):
            raise outcome[0]
        return cast(Result, outcome[0])

    def use(self, device_name: str) -> None:
        """Move to a device. Every rank must call this together."""
        self.device = choose_device(device_name, int(os.environ.get("LOCAL_RANK", "0")))
        if self.device.type == "mps" and self.object_group is not None:
            raise BlukeError("ranks cannot average gradients on mps: leave out torchrun, or use --device cpu")
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)  # torch asks the current card about bfloat16, and seeds it
        if self.object_group is not None and _each_has_own_gpu(self) and dist.is_nccl_available():
            self.gradient_group = dist.new_group(backend="nccl", timeout=_PATIENCE)

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value, in rank order, on every rank."""
        values = [value] * self.count
        if self.count > 1:
            with _naming_lost_ranks():
                dist.all_gather_object(values, value, group=self.object_group)
        return values


@contextlib.contextmanager
def _naming_lost_ranks() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = str(error).splitlines()[0]
        raise BlukeError(f"lost contact with another rank; continue with --resume ({cause})") from error


def is_under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


@contextlib.contextmanager
def joined_ranks() -> Iterator[Ranks]:
    """Join the process group that `torchrun` describes in the environment, if there is one."""
    cpu = torch.device("cpu")
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 and not is_under_torchrun():
        yield Ranks(cpu)
        return
    if not dist.is_available():
        raise BlukeError("this build of PyTorch has no torch.distributed, so it can train only one rank")
    dist.init_process_group("gloo", timeout=_PATIENCE)
    ranks, backend = Ranks(cpu, dist.get_rank(), dist.get_world_size()), None
    try:
        # A group's threads end with its last reference, and one still at work as Python exits aborts the
        # process. Some of torch's modules hold the default group for good, so that one is left idle.
        with _starting_threads_that_do_not_preempt():
            ranks.object_group = ranks.gradient_group = dist.new_group(timeout=_PATIENCE)
        backend = ranks.object_group._get_backend(cpu)
        yield ranks
    finally:
        dist.destroy_process_group()
        ranks.object_group = ranks.gradient_group = None
        del backend  # last: in torch 2.6 a group would hold the GIL while waiting for threads that need it


@contextlib.contextmanager
def _starting_threads_that_do_not_preempt() -> Iterator[None]:
    """With every core busy, gloo's threads exchange gradients twice as fast if they take turns.

    A new thread inherits its scheduling policy. Where that cannot be set, nothing changes.
    """
    with contextlib.ExitStack() as restore:
        with contextlib.suppress(OSError):
            if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                restore.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield


def _each_has_own_gpu(ranks: Ranks) -> bool:
    """NCCL refuses ranks that share a GPU."""
    on_gpu = ranks.device.type == "cuda"
    gpus = ranks.gather(str(torch.cuda.get_device_properties(ranks.device).uuid) if on_gpu else None)
    return None not in gpus and len(set(gpus)) == ranks.count


def choose_device(name: str, local_rank: int = 0) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda":
        name = f"cuda:{local_rank % max(torch.cuda.device_count(), 1)}"
    present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    present += ["mps"] * torch.backends.mps.is_available()
    if name not in present:
        raise BlukeError(f"device {name!r} is not available; this machine has {', '.join(present)}")
    return torch.device(name)
