"""Weights files: safetensors, with the versions and shape that they need in the header."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from bluke_agents.learning.network import MAX_DEPTH, MAX_WIDTH, Network, Shape, blank_network
from bluke_env import BlukeError
from bluke_env.errors import checked_flag, checked_integer
from bluke_env.files import PathLike, write_whole
from bluke_env.kernel import RULES_VERSION

WEIGHTS_FILE = "weights.safetensors"
SHIPPED_WEIGHTS = Path(__file__).with_name("ppo.safetensors")

VERSIONS = {
    "format_version": 1,
    "rules_version": RULES_VERSION,
    "encoder": "slots",
    "encoder_version": 0,
}


def save_weights(network: Network, path: PathLike, training: dict[str, Any]) -> None:
    """`training` is kept in the header for the reader's information."""
    header = VERSIONS | asdict(network.shape) | {"sees_scores": network.sees_scores, "training": training}
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    metadata = {key: json.dumps(value) for key, value in header.items()}
    write_whole(path, safetensors.torch.save(tensors, metadata))


def weights_file(source: PathLike) -> Path:
    """The file that a run folder, a file name or `ppo` stands for."""
    path = SHIPPED_WEIGHTS if source == "ppo" else Path(source).expanduser()
    path = path / WEIGHTS_FILE if path.is_dir() else path
    if not path.is_file():
        raise BlukeError(f"there is no weights file at {path}")
    return path


def load_weights(source: PathLike) -> Network:
    path = weights_file(source)
    try:
        with safetensors.safe_open(path, "pt") as file:
            network = _network_for(file.metadata() or {})
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        _check_tensors(tensors, network.state_dict())
    except BlukeError as error:
        raise BlukeError(f"{path}: {error}") from None
    except (safetensors.SafetensorError, OSError, json.JSONDecodeError) as error:
        raise BlukeError(f"{path} is damaged, or is not a safetensors file: {error}") from None
    network.load_state_dict(tensors)
    return network


def check_versions(found: dict[str, Any]) -> None:
    for field, expected in VERSIONS.items():
        if field not in found:
            raise BlukeError(f"it has no {field}, so Bluke did not write it")
        if found[field] != expected:
            raise BlukeError(f"its {field} is {found[field]!r}, but this release reads {expected!r}")


def _network_for(metadata: dict[str, str]) -> Network:
    header = (
        {key: json.loads(value) for key, value in metadata.items()} if "format_version" in metadata else {}
    )
    check_versions(header)
    shape = Shape(
        width=checked_integer("width", header.get("width"), 1, MAX_WIDTH),
        depth=checked_integer("depth", header.get("depth"), 1, MAX_DEPTH),
        critic_width=checked_integer("critic_width", header.get("critic_width"), 1, MAX_WIDTH),
    )
    return blank_network(shape, checked_flag("sees_scores", header.get("sees_scores")))


def _check_tensors(found: dict[str, torch.Tensor], expected: dict[str, torch.Tensor]) -> None:
    for name in sorted(found.keys() | expected.keys()):
        if name not in found or name not in expected or found[name].shape != expected[name].shape:
            raise BlukeError(f"tensor {name!r} does not fit the network that the header describes")
        if not found[name].isfinite().all():
            raise BlukeError(f"tensor {name!r} holds NaN or infinity")
