"""What the network would do in a position. A search meets many positions twice, so answers are kept."""

import math
from typing import NamedTuple

import numpy as np

from bluke_agents.networks.choices import MAX_CHOICES, OWN, ROLE
from bluke_agents.networks.compiled.policy import (
    Policy,
    Weights,
    best_choice,
    fill_logits,
    look_at,
    new_policy,
)
from bluke_env.engine.bits import below
from bluke_env.engine.jit import compiled
from bluke_env.engine.state import Array, Table

_MEMO_BITS = 13
_HASH_FACTOR = 0x2545F4914F6CDD1D


class Adviser(NamedTuple):
    policy: Policy
    feature_words: Array  # the policy's features, eight at a time
    keys: Array
    logits: Array


def new_adviser(weights: Weights, sees_scores: bool) -> Adviser:
    keys, logits = np.zeros(1 << _MEMO_BITS, np.int64), np.empty((1 << _MEMO_BITS, MAX_CHOICES), np.float32)
    policy = new_policy(weights, sees_scores)
    return Adviser(policy, policy.features.view(np.int64), keys, logits)


@compiled
def favourite_action(adviser: Adviser, table: Table) -> int:
    return adviser.policy.actions[best_choice(adviser.logits[_consult(adviser, table)])]


@compiled
def logit_shortfall(adviser: Adviser, table: Table, action: int) -> float:
    """How far the logit of an action falls short of the favourite's."""
    logits = adviser.logits[_consult(adviser, table)]
    for choice in range(len(logits)):
        if adviser.policy.actions[choice] == action:
            return logits[best_choice(logits)] - logits[choice]
    return math.inf


@compiled
def _consult(adviser: Adviser, table: Table) -> int:
    """Fill the policy's `actions`, and return the row that has their logits."""
    choices = look_at(adviser.policy, table)
    key = _key(adviser, choices)
    row = key >> 64 - _MEMO_BITS & below(_MEMO_BITS)
    if adviser.keys[row] != key:
        adviser.keys[row] = key
        adviser.logits[row, choices:] = -math.inf
        fill_logits(adviser.policy, table, adviser.logits[row, :choices])
    return row


@compiled
def _key(adviser: Adviser, choices: int) -> int:
    key, policy = choices, adviser.policy
    for word in adviser.feature_words:
        key = (key ^ key >> 32 ^ word) * _HASH_FACTOR
    for choice in range(choices):
        scorers = policy.scorers[OWN, choice] << 16 ^ policy.scorers[ROLE, choice]
        key = (key ^ key >> 32 ^ scorers) * _HASH_FACTOR
    return key
