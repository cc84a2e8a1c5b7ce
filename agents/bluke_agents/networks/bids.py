"""How a network scores its bids: each starts from its expected points under the forecast of tricks.

Left to the policy gradient alone, bids settle on one safe number before play can make more.
"""

import functools
import math
from typing import NamedTuple

import torch
from torch import Tensor

from bluke_agents.networks.choices import MAX_CHOICES, TRICK_COUNTS
from bluke_agents.networks.decisions import CARD, SHORTFALL_BID, Decisions
from bluke_agents.networks.sparse import MASKED
from bluke_env.engine.jit import inlined
from bluke_env.engine.scoring import points

LOGITS_PER_POINT = 0.5

_KINDS = SHORTFALL_BID + 1


class BidHead(NamedTuple):
    """A learned score moves each bid from its start. It goes by the distance from the forecast's best bid,
    since a score for each number would drift where that bid is rare, and hold a great hand down.
    """

    below: int  # distances with a score of their own, or 0 for a score by number
    above: int
    largest_gap: float = math.inf  # in logits, from the best bid's start to that of a lower one
    bound: float = math.inf  # of a score


# By version. Stored weights keep theirs. In the newest, a bluff starts near enough for self-play to try it.
BID_HEADS = (BidHead(0, 0), BidHead(2, 2, bound=2.0), BidHead(9, 3, largest_gap=3.5))
NEWEST_BID_HEAD = len(BID_HEADS) - 1


@inlined
def scoring_choice(below: int, above: int, choice: int, best: int) -> int:
    """The choice whose output scores this bid."""
    return min(max(choice - best, -below), above) + below if below else choice


def with_bids(head: BidHead, decisions: Decisions, log_forecast: Tensor, scores: Tensor) -> Tensor:
    """`[row, choice]`: the `scores` of cards as they are, and for bids their logits."""
    tables, is_bid = _tables_on(head, scores.device), decisions.is_bid
    by_kind = (log_forecast.softmax(1) @ tables.starts).view(-1, MAX_CHOICES)
    own_kinds = decisions.kinds + _KINDS * torch.arange(decisions.kinds.shape[0], device=scores.device)
    starts = torch.where(decisions.is_open, by_kind.index_select(0, own_kinds), MASKED)
    peak, best = starts.max(1, keepdim=True)
    best = (best[:, 0] + 1) * is_bid
    scores = scores.gather(1, tables.scoring.index_select(0, best))
    if head.bound < math.inf:
        scores = torch.where(is_bid[:, None], head.bound * (scores / head.bound).tanh(), scores)
    return starts.maximum(peak - tables.gaps.index_select(0, best)) + scores


class _Tables(NamedTuple):
    starts: Tensor  # [tricks taken, kind × choice]
    scoring: Tensor  # [best bid, or 0 for a card, choice]
    gaps: Tensor  # likewise


@functools.cache
def _tables_on(head: BidHead, device: torch.device) -> _Tables:
    choices = range(MAX_CHOICES)
    starts = [
        [
            LOGITS_PER_POINT * points(choice + 1, taken, kind == SHORTFALL_BID) * (kind != CARD)
            for kind in range(_KINDS)
            for choice in choices
        ]
        for taken in range(TRICK_COUNTS)
    ]
    scoring = [[scoring_choice(head.below, head.above, each, best) for each in choices] for best in choices]
    gaps = [[head.largest_gap if each < best else math.inf for each in choices] for best in (0, *choices)]
    with torch.inference_mode(False):  # training uses them too
        return _Tables(
            *(torch.tensor(each, device=device) for each in (starts, [[*choices], *scoring], gaps))
        )
