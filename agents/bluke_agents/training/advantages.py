"""Generalized advantage estimation for several seats that take turns."""

import numpy as np

from bluke_env.kernel import Array, compiled


def seat_advantages(rows: Array, seats: Array, values: Array, outcomes: Array, gae_lambda: float) -> Array:
    """The advantage of each decision, listed in the order made, along its own seat's later decisions.

    `outcomes[row, seat]` is what follows a seat's last decision. Nothing is discounted.
    """
    advantages = np.empty_like(values)
    _fill_advantages(rows, seats, values, outcomes.astype(np.float64), gae_lambda, advantages)
    return advantages


@compiled
def _fill_advantages(
    rows: Array, seats: Array, values: Array, returns: Array, gae_lambda: float, advantages: Array
) -> None:
    for index in range(len(rows) - 1, -1, -1):
        advantages[index] = returns[rows[index], seats[index]] - values[index]
        returns[rows[index], seats[index]] = values[index] + gae_lambda * advantages[index]
