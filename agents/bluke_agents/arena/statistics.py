"""Means with 95% intervals. The unit is the deal set: its matches share cards, so they count once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from bluke_env.engine.state import Array

Entry = dict[str, Any]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high

    def named(self, name: str) -> Entry:
        return {name: self.value, f"{name}_ci95": self.interval}


def half_width(samples: Array) -> Array:
    """Of Student's t interval for the mean of each column. It needs two rows or more."""
    return stdtrit(len(samples) - 1, 0.975) * np.std(samples, axis=0, ddof=1) / np.sqrt(len(samples))


def mean_of(samples: Array) -> Estimate:
    mean, spread = float(np.mean(samples)), float(half_width(samples))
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


def told_apart(p_values: Sequence[float]) -> list[bool]:
    """Holm's method: over all these tests, the chance of any false claim is at most 5%."""
    chances = np.array(p_values)
    order = np.argsort(chances)
    are_clear = np.empty(len(chances), bool)
    are_clear[order] = np.logical_and.accumulate(chances[order] * np.arange(len(chances), 0, -1) < 0.05)
    return are_clear.tolist()


def p_value(samples: Array) -> float:
    """Student's t test of a mean of 0. Equal samples give it no spread to go by, and get the sign test."""
    count, mean, deviation = len(samples), abs(np.mean(samples)), np.std(samples, ddof=1)
    if deviation < 1e-9:
        return 1.0 if mean < 1e-9 else 2.0 ** (1 - count)
    return 2 * float(stdtr(count - 1, -mean / deviation * np.sqrt(count)))
