"""Giving trained weights the newer parts of a network, so that a run can start from them."""

from dataclasses import replace

import torch

from bluke_agents.networks.body import BodyMaker
from bluke_agents.networks.network import Network, new_network
from bluke_agents.networks.weights import tensors_of
from bluke_env.encoders import make_encoder
from bluke_env.engine.actions import bid_action
from bluke_env.engine.state import MAX_HAND_SIZE


@torch.no_grad()
def upgraded(
    old: Network,
    body_maker: BodyMaker | None,
    critic_playouts: int | None = None,
    relative_bids: bool | None = None,
    newest_slots: bool = False,
) -> Network:
    """A copy with the parts asked for. New inputs start with no effect, so it plays its cards as before."""
    asked = {"critic_playouts": critic_playouts, "relative_bids": relative_bids}
    shape = replace(old.shape, **{key: value for key, value in asked.items() if value is not None})  # type: ignore[arg-type]
    new = new_network(shape, make_encoder("slots") if newest_slots else old.encoder, body_maker)
    new.sees_scores, new.temperature, known = old.sees_scores, old.temperature, tensors_of(old)
    for name, tensor in tensors_of(new).items():
        shared = tuple(map(slice, map(min, tensor.shape, known[name].shape)))
        tensor.zero_()[shared] = known[name][shared]
    if shape.relative_bids != old.shape.relative_bids:
        bids = slice(bid_action(1), bid_action(MAX_HAND_SIZE) + 1)
        new.head.weight[bids] = new.head.bias[bids] = 0
    return new
