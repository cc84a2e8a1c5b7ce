"""Real choices learned from each second. A forced move is not one."""

import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium

from bluke_agents.speed.timing import Figure
from bluke_env import BlukeError
from bluke_env.errors import MissingExtraError, import_extra

LOOPBACK_INTERFACE = "lo0" if sys.platform == "darwin" else "lo"
_UNIT, _SHARE = "choices/s", "% of the time"
_PEER_TABLES = 16
_ROUNDS = 5
_OWN_NETWORK = {"network": "bluke_agents.speed.products:plain_body", "encoder": "compact"}


def learning_figures(seconds: float) -> Iterator[Figure]:
    from bluke_agents.speed.products import percentages  # which loads torch

    seconds *= 6  # an update takes far longer than a step
    name, peer, ours = "Training, quick preset", "sb3-contrib MaskablePPO", _training_rate(seconds)
    try:
        yield Figure(name, ours, _UNIT, peer, _maskable_ppo_rate(seconds))
    except MissingExtraError as error:
        yield Figure(name, ours, _UNIT, peer, note=str(error))
    own_flags = [text for key, value in _OWN_NETWORK.items() for text in (f"--{key}", value)]
    yield Figure("Training, a user's MLP on compact", _training_rate(seconds, *own_flags), _UNIT)
    quick = percentages()
    yield Figure("Matrix products, quick preset", quick.products, _SHARE)
    yield Figure("Compiled hands, quick preset", quick.compiled_hands, _SHARE)
    yield Figure("Matrix products, that MLP", percentages(**_OWN_NETWORK).products, _SHARE)
    # In turns, so that a drift in the machine's speed falls on both alike.
    rounds = [
        [_training_rate(seconds / 2, "--threads", "1", launcher=each) for each in (None, local_torchrun(2))]
        for _ in range(_ROUNDS)
    ]
    one, two = map(statistics.median, zip(*rounds, strict=True))
    yield Figure("Training, two ranks", two, _UNIT, "one rank, one thread", one)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def local_torchrun(ranks: int) -> list[str]:
    """Python's arguments for `torchrun` on a free port of 127.0.0.1."""
    address = ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={free_port()}"]
    return ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}", *address]


def _training_rate(seconds: float, *flags: str, launcher: list[str] | None = None) -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            *(launcher or []),
            "-m",
            "bluke_agents.cli",
            "train",
            "--out",
            folder,
            *flags,
        ]
        command += ["--device", "cpu", "--minutes", str(seconds / 60), "--ratings", "0", "--final-deals", "2"]
        loopback = {"GLOO_SOCKET_IFNAME": LOOPBACK_INTERFACE}
        with subprocess.Popen(
            command,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            env=loopback | dict(os.environ),
        ) as process:
            try:
                errors = process.communicate()[1]
            finally:
                process.terminate()  # a killed torchrun would leave its ranks behind
                process.wait()
        if process.returncode:
            raise BlukeError(f"the training run failed: {errors.strip()[-500:]}")
        rows = Path(folder, "metrics.jsonl").read_text().splitlines()
    first, last = json.loads(rows[0]), json.loads(rows[-1])
    return (last["choices"] - first["choices"]) / (last["seconds"] - first["seconds"])


class _ChoiceCounter(gymnasium.Wrapper[Any, Any, Any, Any]):
    choices = 0

    def step(self, action: Any) -> Any:
        self.choices += self.get_wrapper_attr("action_masks")().sum() > 1
        return super().step(action)


def _maskable_ppo_rate(seconds: float) -> float:
    """With the quick preset's layers and epochs, and minibatches of about its size."""
    from bluke_agents.training.runs.config import TrainConfig

    sb3_contrib = import_extra("sb3_contrib", "speed")
    vec_env = import_extra("stable_baselines3.common.vec_env", "speed")
    config = TrainConfig()
    envs = vec_env.DummyVecEnv([lambda: _ChoiceCounter(gymnasium.make("Bluke-v0"))] * _PEER_TABLES)
    layers = {"net_arch": {"pi": [config.width] * config.depth, "vf": [config.critic_width] * 2}}
    model = sb3_contrib.MaskablePPO(
        "MlpPolicy",
        envs,
        n_steps=256,
        batch_size=4096,
        n_epochs=config.epochs,
        policy_kwargs=layers,
        device="cpu",
    )
    model.learn(1)
    before, started = sum(envs.get_attr("choices")), time.perf_counter()
    while time.perf_counter() - started < seconds:
        model.learn(1, reset_num_timesteps=False)
    return float(sum(envs.get_attr("choices")) - before) / (time.perf_counter() - started)
