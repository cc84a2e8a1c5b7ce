"""Gymnasium's seeding interface, for environments whose deals come from a seed and not a generator."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.utils import seeding

from bluke_env.errors import checked_seed


class SeededDeals:
    """Mixed into an environment, it keeps `np_random` and `np_random_seed` true to the deals."""

    _np_random: np.random.Generator | None
    _np_random_seed: Any
    _followed: np.random.Generator | None = None  # `np_random` as of the last reset

    @contextlib.contextmanager
    def _seeded(self, seed: Any) -> Iterator[int | None]:
        """The seed to deal from, or None to follow on from the last match. A failed reset changes nothing."""
        if seed is None and self._np_random is None:
            seed = checked_seed(None) >> 1  # which leaves room for `seed + table`
        if seed is not None:
            yield checked_seed(seed)
            self._np_random, self._np_random_seed = seeding.np_random(checked_seed(seed))
        elif self._np_random is not None and self._np_random is not self._followed:
            yield int(self._np_random.integers(2**63))
        else:
            yield None
        self._followed = self._np_random

    def _note_seeds(self, seeds: list[int]) -> None:
        """For tables that were seeded one by one."""
        self._followed = self._np_random = np.random.default_rng(seeds)
        self._np_random_seed = tuple(seeds)
