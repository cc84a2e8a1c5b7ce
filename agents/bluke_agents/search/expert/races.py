"""Choosing among candidate moves from their outcomes on shared worlds. The first is the network's own."""

from collections.abc import Callable

import numpy as np

from bluke_env.kernel import Array

Trial = Callable[[Array, int], Array]  # from moves and a number of new worlds to `[move, world]` outcomes

_WORLDS_IN_ROUND = 32

# Before any search, a move is expected to lose so many points for each logit that it falls short...
_POINTS_PER_LOGIT = 0.1
_PRIOR_SPREAD = 0.5  # ...give or take this
_LEAST_VARIANCE = 4.0  # of a gain, since a few worlds may all miss the rare one that costs a bid
_DOUBT = 1.5  # the spreads within which a move may yet turn out best


def race_by_belief(moves: Array, shortfalls: Array, trial: Trial, worlds: int) -> int:
    """The best move by both the network's logits and the outcomes. It stops once that is clear."""
    priors, gains = -_POINTS_PER_LOGIT * shortfalls, np.empty((len(moves), 0))
    while len(moves) > 1 and (worlds_left := worlds - gains.shape[1]):
        outcomes = trial(moves, min(worlds_left, _WORLDS_IN_ROUND))
        gains = np.hstack([gains, outcomes - outcomes[0]])
        evidence = gains.shape[1] / (gains.var(1, ddof=1) + _LEAST_VARIANCE)
        certainty = evidence + _PRIOR_SPREAD**-2
        expected = (gains.mean(1) * evidence + priors * _PRIOR_SPREAD**-2) / certainty
        best = moves[expected.argmax()]
        stays = expected + _DOUBT / np.sqrt(certainty) > expected.max()
        if expected.max() > _DOUBT / np.sqrt(certainty[expected.argmax()]) and stays[1:].sum() == 1:
            break
        stays[0] = True
        moves, priors, gains = moves[stays], priors[stays], gains[stays]
    return int(best)


def race_to_bar(moves: Array, bar: float, trial: Trial, worlds: int) -> int:
    """The first move, unless another beats it by `bar` standard errors. Those unlikely to are dropped."""
    gains = np.empty((len(moves), 0))
    while len(moves) > 1 and (worlds_left := worlds - gains.shape[1]):
        outcomes = trial(moves, min(worlds_left, _WORLDS_IN_ROUND))
        gains = np.hstack([gains, outcomes - outcomes[0]])
        spreads = gains.std(1, ddof=1)
        surplus = gains.mean(1) - bar * spreads / np.sqrt(worlds)
        stays = surplus + spreads / np.sqrt(gains.shape[1]) > 0
        stays[0] = True
        moves, gains, surplus = moves[stays], gains[stays], surplus[stays]
    return int(moves[surplus.argmax()])
