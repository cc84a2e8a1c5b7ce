"""Means with 95% intervals. The unit is the deal set: its matches share cards, so they count once."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from bluke_env.kernel import Array

_RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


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


def bootstrap_means(samples: Array, seed: int = 0) -> list[Estimate]:
    """A percentile bootstrap for the mean of each column, resampling the rows.

    Plain percentiles are too narrow on few samples, so they are moved out to match Student's t.
    """
    rng, count = np.random.default_rng(seed), len(samples)
    tail = float(ndtr(-stdtrit(count - 1, 0.975) * np.sqrt(count / (count - 1))))
    at_once = max(2**21 // samples.size, 1)
    means = np.concatenate(
        [
            samples[rng.integers(count, size=(min(at_once, _RESAMPLES - done), count))].mean(1)
            for done in range(0, _RESAMPLES, at_once)
        ]
    )
    lows, highs = np.quantile(means, [tail, 1 - tail], axis=0)
    return [Estimate(*map(float, each)) for each in zip(samples.mean(0), lows, highs, strict=True)]
