"""Means with 95% intervals. The unit is the deal set: its matches share cards, so they count once."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from bluke_env.engine.state import Array


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high


def mean_of(samples: Array) -> Estimate:
    """Student's t interval, for two samples or more."""
    mean, count = float(np.mean(samples)), len(samples)
    spread = float(stdtrit(count - 1, 0.975) * np.std(samples, ddof=1) / np.sqrt(count))
    return Estimate(mean, mean - spread, mean + spread)


def rate_of(shares: Array) -> Estimate:
    """Wilson's interval for a mean of shares, on the number of coin flips that would vary as much.

    Unlike the t interval, it stays within 0 and 1, and keeps a width when every match was won.
    """
    rate, count = float(np.mean(shares)), len(shares)
    variance = float(np.var(shares, ddof=1))
    flips = count * rate * (1 - rate) / variance if variance > 1e-12 else count
    weight = float(stdtrit(count - 1, 0.975)) ** 2 / flips
    centre = (rate + weight / 2) / (1 + weight)
    spread = (weight * rate * (1 - rate) + weight**2 / 4) ** 0.5 / (1 + weight)
    return Estimate(rate, min(max(centre - spread, 0.0), rate), max(min(centre + spread, 1.0), rate))
