"""A network's body turns observations into features: ours, or one that a user brings."""

import copy
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from bluke_agents.networks.sparse import sparse_linear
from bluke_agents.user_code import is_import_path, load_users, name_of
from bluke_env import BlukeError, Encoder
from bluke_env.encoders import BUILT_IN_ENCODERS, make_encoder

BodyMaker = Callable[..., Any]  # from the shape of an observation to a module, or the module itself

MAX_FEATURES = 65_536


class Perceptron(nn.Module):
    """The built-in body. Each layer after the first adds to the one before."""

    def __init__(self, shape: tuple[int, ...], width: int, depth: int, has_layer_norm: bool) -> None:
        super().__init__()
        self.embed = nn.Linear(math.prod(shape), width)
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(depth - 1))
        self.norm = nn.LayerNorm(width, elementwise_affine=False) if has_layer_norm else nn.Identity()

    def forward(self, observations: Tensor) -> Tensor:
        hidden = sparse_linear(observations.flatten(1), self.embed.weight, self.embed.bias).relu_()
        for layer in self.layers:
            hidden = hidden + layer(self.norm(hidden)).relu_()
        features: Tensor = self.norm(hidden)
        return features


def load_body_maker(network: BodyMaker | str | None) -> BodyMaker | None:
    found = load_users("network", network) if isinstance(network, str) else network
    if found is not None and not callable(found):
        raise BlukeError(f"network must be a function from a shape to a torch module, not {found!r}")
    return found


def load_encoder(encoder: Any) -> Encoder:
    """From a built-in name, `module:attribute`, a class or an instance."""
    if isinstance(encoder, str):
        encoder = load_users("encoder", encoder) if is_import_path(encoder) else encoder.strip().lower()
    try:
        found = encoder() if isinstance(encoder, type) else encoder
    except Exception as error:
        raise BlukeError(
            f"cannot make encoder {name_of(encoder)}: {type(error).__name__}: {error}"
        ) from error
    made = make_encoder(found)
    # Weights know their encoder by name alone.
    if type(made) is not BUILT_IN_ENCODERS.get(made.name, type(made)):
        raise BlukeError(f"encoder {name_of(made)} needs a name of its own: {made.name!r} is built in")
    return made


def make_body(maker: BodyMaker, shape: tuple[int, ...]) -> tuple[nn.Module, int]:
    """A user's body, tried on some observations, and the number of its features."""
    name = name_of(maker)
    try:
        body = copy.deepcopy(maker) if isinstance(maker, nn.Module) else maker(shape)
    except Exception as error:
        raise BlukeError(f"cannot make network {name} for shape {shape}: {_cause(error)}") from error
    if not isinstance(body, nn.Module):
        raise BlukeError(f"network {name} must return a torch.nn.Module, not {type(body).__name__}")
    body.to("cpu", torch.float32).eval()
    widths = {_width_of(body, name, torch.ones(rows, *shape)) for rows in (1, 3)}
    if len(widths) > 1 or not 1 <= min(widths) <= MAX_FEATURES:
        raise BlukeError(
            f"network {name} must return a fixed number of features from 1 to {MAX_FEATURES:,}, "
            f"not {' and '.join(map(str, sorted(widths)))}"
        )
    return body, widths.pop()


@torch.no_grad()
def _width_of(body: nn.Module, name: str, observations: Tensor) -> int:
    given = list(observations.shape)
    try:
        features = body(observations)
    except Exception as error:
        raise BlukeError(f"network {name} fails on observations of shape {given}: {_cause(error)}") from error
    is_tensor = isinstance(features, Tensor)
    if not (is_tensor and features.is_floating_point() and features.shape[:-1] == observations.shape[:1]):
        found = f"{features.dtype} of shape {list(features.shape)}" if is_tensor else type(features).__name__
        raise BlukeError(
            f"network {name} must turn observations of shape {given} into float features of shape "
            f"[{given[0]}, any width], but it returned {found}"
        )
    if not features.isfinite().all():
        raise BlukeError(f"network {name} returns NaN or infinity")
    return int(features.shape[1])


@torch.no_grad()
def is_pure(body: nn.Module, shape: tuple[int, ...]) -> bool:
    """Whether the body draws no random numbers and changes no buffer while it learns."""
    trial, random_state = copy.deepcopy(body).train(), torch.get_rng_state()
    trial(torch.ones(2, *shape))
    unchanged = map(torch.equal, trial.buffers(), body.buffers())
    return all(unchanged) and torch.equal(random_state, torch.get_rng_state())


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
