"""Which bids to change, and where a gain comes from, by the margins in each kind of hand."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from bluke_agents.analysis.responses import KINDS, BidRule
from bluke_env import Rules
from bluke_env.engine.state import MAX_HAND_SIZE, Array

_NOISE_A_CARD = 3.0  # the deviation of what a changed bid does to a hand's margin, for each card dealt


def best_rules(gains: Mapping[str, Array], deals: int, rules: Rules) -> list[BidRule]:
    """For each kind of bid, the change and the hand sizes that gain most surely. If none does, the best one.

    `gains[change][kind, hand size]` sums what that change did to the margins of `deals` deal sets.
    """
    hands = deals * np.outer([1, rules.num_players - 1], _hands_by_size(rules))
    variances = hands * (_NOISE_A_CARD * np.arange(MAX_HAND_SIZE + 1)) ** 2

    def surely_gains(rule: BidRule) -> float:
        cells = rule.kind, slice(rule.smallest, rule.largest + 1)
        return float(gains[rule.change][cells].sum() - 2 * np.sqrt(variances[cells].sum()))

    spans = _spans({size for size in rules.hand_sizes if size > 1} or {1})
    best = [
        max((BidRule(change, kind, *span) for change in gains for span in spans), key=surely_gains)
        for kind in range(len(hands))
    ]
    return [rule for rule in best if surely_gains(rule) > 0] or [max(best, key=surely_gains)]


def rules_text(bid_rules: Sequence[BidRule], rules: Rules) -> str:
    return "; ".join(
        f"{KINDS[each.kind]}, in {_hands_text(each.smallest, each.largest, rules)}: {each.change}"
        for each in bid_rules
    )


def richest_hands(by_size: Array, rules: Rules) -> str:
    """The span of hand sizes with most of a gain, beyond its share of the hands."""
    hands = _hands_by_size(rules)
    excess = by_size - 0.8 * by_size.sum() * hands / hands.sum()
    smallest, largest = max(_spans({*rules.hand_sizes}), key=lambda span: excess[span[0] : span[1] + 1].sum())
    return _hands_text(smallest, largest, rules)


def _hands_by_size(rules: Rules) -> Array:
    return np.bincount(rules.hand_sizes, minlength=MAX_HAND_SIZE + 1)


def _spans(sizes: set[int]) -> list[tuple[int, int]]:
    return list(itertools.combinations_with_replacement(sorted(sizes), 2))


def _hands_text(smallest: int, largest: int, rules: Rules) -> str:
    if smallest == largest:
        return f"hands of {smallest} card{'s' * (smallest > 1)}"
    if largest < max(rules.hand_sizes):
        return f"hands of {smallest} to {largest} cards"
    return (
        f"hands of {smallest} cards or more"
        if smallest > max(min(rules.hand_sizes), 2)
        else "hands of any size"
    )
