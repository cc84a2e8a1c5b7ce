import contextlib
import errno
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from bluke_agents import make_agent
from bluke_agents.speed.learning import local_torchrun
from bluke_agents.training.ranks import choose_device, joined_ranks
from bluke_agents.training.run_folder import RunFolder
from bluke_agents.training.trainer import Trainer
from helpers import BLUKE, DATA, ROOT

SMOKE = ["train", "--config", "smoke", "--hand-sizes", "3", "2", "4", "--threads", "1"]
LEAGUE = ["--reward", "win", "--opponents", "self=1", "past=1", "random=1", "--snapshot-every", "1"]
INTERFACE = "lo0" if sys.platform == "darwin" else "lo"
LOOPBACK = os.environ | {"GLOO_SOCKET_IFNAME": INTERFACE, "NCCL_SOCKET_IFNAME": INTERFACE}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def metrics(folder):
    return list(RunFolder(Path(folder)).read_metrics())


def without_clock(rows):
    return [{key: value for key, value in row.items() if key != "seconds"} for row in rows]


def same_weights(first, second):
    first, second = (load_file(Path(folder, "weights.safetensors")) for folder in (first, second))
    return all(torch.equal(first[name], second[name]) for name in first)


@contextlib.contextmanager
def after_update(number, event):
    update = Trainer.update

    def then(trainer, progress):
        figures = update(trainer, progress)
        if trainer.updates == number:
            event(trainer)
        return figures

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "update", then)
        yield


def stop_at(number):
    return after_update(number, lambda _: signal.raise_signal(signal.SIGINT))


def test_a_run_leaves_a_whole_folder_and_its_evaluation(bluke):
    result = bluke(*SMOKE)
    (folder,) = Path("runs").iterdir()
    assert result.status == 0
    assert result.out.count("heuristic") == result.out.count("random") == 3
    assert [row["update"] for row in metrics(folder)] == [0, 1, 2, 3, 4]
    assert (folder / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert len(json.loads((folder / "evaluation.json").read_text())["evaluations"]) == 6
    assert len(EventAccumulator(str(folder / "tensorboard")).Reload().Scalars("entropy")) == 4
    assert make_agent(folder / "best.safetensors").network.shape.width == 32
    assert bluke("train", "--config", folder / "config.toml", "--out", "again").status == 0
    assert same_weights(folder, "again")


def test_four_updates_equal_two_then_ctrl_c_and_two_more_in_a_new_process(bluke):
    bluke(*SMOKE, *LEAGUE, "--out", "whole")
    with stop_at(2):
        stopped = bluke(*SMOKE, *LEAGUE, "--out", "halves")
    assert (stopped.status, metrics("halves")[-1]["update"]) == (130, 2)
    assert "bluke train --resume --out halves" in stopped.out
    subprocess.run([sys.executable, ROOT / "train.py", "--resume", "--out", "halves"], check=True)
    assert same_weights("whole", "halves")
    assert without_clock(metrics("whole")) == without_clock(metrics("halves"))


def test_a_run_is_never_overwritten_or_resumed_as_something_else(bluke):
    bluke(*SMOKE, "--updates", "2", "--out", "run")
    before = Path("run/checkpoint.pt").read_bytes()
    assert "already holds a run" in bluke(*SMOKE, "--out", "run").err
    assert "with width = 8: the run has 32" in bluke("train", "--resume", "--out", "run", "--width", "8").err
    with RunFolder(Path("run")).held():
        assert "another process is training" in bluke("train", "--resume", "--out", "run").err
    assert "not an empty folder" in bluke(*SMOKE, "--out", ".").err
    assert Path("run/checkpoint.pt").read_bytes() == before
    assert bluke(*SMOKE, "--updates", "3", "--out", "run", "--resume").status == 0
    assert metrics("run")[-1]["update"] == 3


@pytest.mark.parametrize("fault", ["nan", "full disk"])
def test_a_fault_stops_the_run_and_keeps_the_last_good_checkpoint(bluke, monkeypatch, fault):
    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def strike(trainer):
        if fault == "nan":
            trainer.network.head.bias.data.fill_(torch.nan)
        else:
            monkeypatch.setattr(os, "fsync", no_space)

    fsync = os.fsync
    with after_update(3, strike):
        result = bluke(*SMOKE, "--checkpoint-seconds", "0", "--ratings", "0", "--out", "run")
    monkeypatch.setattr(os, "fsync", fsync)
    assert result.status == 1
    assert ("diverged" if fault == "nan" else "No space left") in result.err
    assert RunFolder(Path("run")).load_checkpoint()["trainer"]["updates"] == 2
    assert bluke("train", "--resume", "--out", "run").status == 0
    assert [row["update"] for row in metrics("run")] == [1, 2, 3, 4]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("loading ran code",)


@pytest.mark.parametrize("damage", ["cut", "flipped", "code"])
def test_a_damaged_checkpoint_is_named(bluke, damage):
    shutil.copytree(DATA / "run-v1", "run")
    path = Path("run/checkpoint.pt")
    content = path.read_bytes()
    middle = len(content) // 2
    path.write_bytes(content[:middle] + (b"" if damage == "cut" else b"\xff" * 200 + content[middle + 200 :]))
    if damage == "code":
        torch.save(Trap(), path)
    assert "run/checkpoint.pt is damaged" in bluke("train", "--resume", "--out", "run").err


def test_a_version_1_run_resumes_and_seeds_a_run_that_plays_to_win(bluke):
    shutil.copytree(DATA / "run-v1", "run")
    assert bluke("train", "--resume", "--out", "run", "--updates", "6").status == 0
    assert [row["update"] for row in metrics("run")] == list(range(7))
    assert bluke(*SMOKE, "--init", "run", "--reward", "win", "--out", "win").status == 0
    network = make_agent("win").network
    assert (network.sees_scores, network.shape) == (True, make_agent("run").network.shape)


@needs_cuda
def test_a_run_moves_between_cuda_and_the_cpu(bluke):
    assert bluke(*SMOKE, *LEAGUE, "--device", "cuda", "--out", "run").status == 0
    assert bluke("train", "--resume", "--out", "run", "--device", "cpu", "--updates", "6").status == 0
    assert bluke("train", "--resume", "--out", "run", "--device", "cuda", "--updates", "8").status == 0
    assert [row["update"] for row in metrics("run")] == list(range(9))


@needs_cuda
def test_a_rank_with_its_own_gpu_averages_over_nccl(bluke):
    command = [sys.executable, *local_torchrun(1), *BLUKE[1:], *SMOKE, "--out", "ranked"]
    finished = subprocess.run(
        command, env=LOOPBACK | {"NCCL_DEBUG": "VERSION"}, capture_output=True, text=True, check=True
    )
    assert "NCCL version" in finished.stdout
    assert bluke(*SMOKE, "--out", "alone").status == 0
    assert same_weights("ranked", "alone")


def test_ranks_take_the_gpus_in_turn(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert [choose_device("cuda", rank).index for rank in range(5)] == [0, 1, 0, 1, 0]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's scheduling policies")
@pytest.mark.parametrize("refused", [False, True])
def test_joining_the_ranks_leaves_the_training_thread_scheduled_as_it_was(monkeypatch, refused):
    def refuse(*_):
        raise PermissionError

    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    alone = {"RANK": "0", "WORLD_SIZE": "1", "TORCHELASTIC_RUN_ID": "test"}
    for name, value in (LOOPBACK | address | alone).items():
        monkeypatch.setenv(name, value)
    if refused:
        monkeypatch.setattr(os, "sched_setscheduler", refuse)
    before = os.sched_getscheduler(0)
    with joined_ranks("cpu") as ranks:
        assert ranks.group is not None
        assert os.sched_getscheduler(0) == before


RANK_SCRIPT = """
import os, pathlib, sys, torch
from bluke_agents.cli import main
from bluke_agents.training.trainer import Trainer

update = Trainer.update
def noting(trainer, progress):
    figures = update(trainer, progress)
    total = sum(each.double().sum().item() for each in trainer.network.parameters())
    with open(f"rank{trainer.ranks.rank}.log", "a") as log:
        print(os.getpid(), total, figures["mean_bid"], trainer._seating.tables.records["seed"][0], file=log)
    return figures
Trainer.update = noting
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_two_ranks_share_weights_but_not_deals_and_a_killed_one_leaves_the_run_resumable(bluke, device):
    Path("rank.py").write_text(RANK_SCRIPT)
    flags = ["--updates", "100000", "--checkpoint-seconds", "0", "--ratings", "0", "--out", "run"]
    with subprocess.Popen(
        [sys.executable, *local_torchrun(2), "rank.py", *SMOKE, *flags, "--device", device], env=LOOPBACK
    ) as launcher:
        try:
            while len(metrics("run")) < 4:
                assert launcher.poll() is None
                time.sleep(0.05)
            logs = [
                [line.split() for line in Path(f"rank{rank}.log").read_text().splitlines()[:4]]
                for rank in (0, 1)
            ]
            os.kill(int(logs[1][0][0]), signal.SIGKILL)
            assert launcher.wait(60) != 0
        finally:
            launcher.terminate()
    for first, second in zip(*logs, strict=True):
        assert first[1] == second[1]
        assert first[3] != second[3]

    goal = RunFolder(Path("run")).load_checkpoint()["trainer"]["updates"] + 2
    resume = [*local_torchrun(2), *BLUKE[1:], "train", "--resume", "--out", "run", "--updates", str(goal)]
    finished = subprocess.run(
        [sys.executable, *resume], env=LOOPBACK, capture_output=True, text=True, check=True
    )
    assert finished.stdout.count("The trained agent") == 1
    assert [row["update"] for row in metrics("run")] == list(range(1, goal + 1))
