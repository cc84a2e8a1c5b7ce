"""Action ids. A card's id plays it; the bids and the cut come after the cards."""

from typing import Any

from bluke_env.engine.jit import inlined

FIRST_BID = 54  # the action that bids 1
TAP = 67
CUT = 68
NUM_ACTIONS = 69


@inlined
def bid_action(bid: Any) -> Any:
    """The action that bids this many tricks."""
    return FIRST_BID + bid - 1


@inlined
def bid_of(action: Any) -> Any:
    """The inverse of `bid_action`."""
    return action - FIRST_BID + 1


@inlined
def is_card(action: int) -> bool:
    return action < FIRST_BID


@inlined
def is_bid(action: int) -> bool:
    return FIRST_BID <= action < TAP
