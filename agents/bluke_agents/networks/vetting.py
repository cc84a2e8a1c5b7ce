"""Trials of a user's body, for the faults that would otherwise train a wrong network in silence."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from bluke_agents.networks.module_state import load_tensors, tensors_of
from bluke_agents.networks.probes import agree, copy_of, probes_for, probing
from bluke_env import BlukeError, Layout

MAX_FEATURES = 65_536

_REGISTER = "keep layers in an nn.ModuleList or nn.ModuleDict, and tensors as parameters or buffers"


class Traits(NamedTuple):
    width: int  # of its features
    is_reentrant: bool  # it writes no attribute, so threads may call it together
    is_pure: bool  # nor does it draw random numbers or change a buffer while it learns


def vetted(body: nn.Module, twin: nn.Module, layout: Layout) -> Traits:
    """`twin` was made in the same way from another seed. Errors go on from the network's name."""
    probes = probes_for(layout)
    with probing():
        width, _ = (_width_of(each, probes) for each in (body, twin))  # which makes any lazy layers
        with _naming_errors("cannot be copied, or fails while it learns"):
            _check_rows_are_apart(copy_of(body), probes)
            traits = _learning_traits(copy_of(body), probes, width)
            load_tensors(twin, tensors_of(body))
            with torch.no_grad():
                if not agree(twin(probes), body(probes)):
                    raise BlukeError(f"has random weights that would not be saved: {_REGISTER}")
    return traits


@torch.no_grad()
def _width_of(body: nn.Module, probes: Tensor) -> int:
    widths = {_checked_features(body, probes[:rows]).shape[1] for rows in (1, 3)}
    if len(widths) > 1 or not 1 <= min(widths) <= MAX_FEATURES:
        raise BlukeError(
            f"must return a fixed number of features from 1 to {MAX_FEATURES:,}, "
            f"not {' and '.join(map(str, sorted(widths)))}"
        )
    if not agree(_checked_features(body, probes), _checked_features(body, probes)):
        raise BlukeError(
            "gives other answers to the same observations in evaluation mode: it must keep no state "
            "between calls, and draw random numbers only if self.training"
        )
    return int(widths.pop())


def _checked_features(body: nn.Module, observations: Tensor) -> Tensor:
    given = list(observations.shape)
    with _naming_errors(f"fails on observations of shape {given}"):
        features = body(observations.clone())
    is_tensor = isinstance(features, Tensor)
    if not (is_tensor and features.is_floating_point() and features.shape[:-1] == observations.shape[:1]):
        found = f"{features.dtype} of shape {list(features.shape)}" if is_tensor else type(features).__name__
        raise BlukeError(
            f"must turn observations of shape {given} into float features of shape "
            f"[{given[0]}, any width], but it returned {found}"
        )
    if not features.isfinite().all():
        raise BlukeError("returns NaN or infinity")
    return torch.as_tensor(features)


@torch.no_grad()
def _check_rows_are_apart(trial: nn.Module, probes: Tensor) -> None:
    # A layer that starts at zero would hide what it does once it has learned.
    for parameter in (each for each in trial.parameters() if each.requires_grad):
        parameter.add_(torch.randn_like(parameter), alpha=0.02)
    if not agree(trial(probes[:4].clone())[2:], trial(probes[2:].clone())[:2], tolerance=1e-4):
        raise BlukeError(
            "lets one row of a batch affect another, so a move would depend on other tables: "
            "look for a recurrent or attention layer without batch_first=True, or with no axis but the batch"
        )


def _learning_traits(trial: nn.Module, probes: Tensor, width: int) -> Traits:
    buffers, attributes = [each.clone() for each in trial.buffers()], _tensor_attributes(trial)
    random_state = torch.get_rng_state()
    with torch.enable_grad():
        features = trial.train()(probes.clone())
    if _leaves(features) - set(trial.parameters()):
        raise BlukeError(
            f"has weights that torch cannot find, which would not learn or be saved: {_REGISTER}"
        )
    is_reentrant = all(attributes.get(name) is each for name, each in _tensor_attributes(trial).items())
    is_steady = all(map(torch.equal, trial.buffers(), buffers)) and random_state.equal(torch.get_rng_state())
    if features.requires_grad:
        features.sum().backward()
    copy_of(trial)
    return Traits(width, is_reentrant, is_reentrant and is_steady)


def _tensor_attributes(module: nn.Module) -> dict[tuple[str, str], Tensor]:
    attributes = (
        ((name, key), each) for name, part in module.named_modules() for key, each in vars(part).items()
    )
    return {place: each for place, each in attributes if isinstance(each, Tensor)}


def _leaves(result: Tensor) -> set[Tensor]:
    """All that a gradient of the result would reach."""
    waiting, seen = {result.grad_fn}, set[Any]()
    while waiting := waiting - seen - {None}:
        seen |= waiting
        waiting = {earlier for node in waiting if node for earlier, _ in node.next_functions}
    return {node.variable for node in seen if node and hasattr(node, "variable")}


@contextlib.contextmanager
def _naming_errors(what: str) -> Iterator[None]:
    try:
        yield
    except BlukeError:
        raise
    except Exception as error:
        raise BlukeError(f"{what}: {type(error).__name__}: {error}") from error
