"""Hypothesis strategies for rules and positions."""

from hypothesis import settings
from hypothesis import strategies as st

from bluke_env import Rules
from helpers import random_game

seeded = settings(derandomize=True, database=None, deadline=None)

seeds = st.integers(0, 2**64 - 1)


@st.composite
def any_rules(draw):
    players, ranks, cut = draw(st.integers(2, 4)), draw(st.integers(1, 13)), draw(st.booleans())
    largest = min((4 * ranks + 1 - cut) // players, 13)
    return Rules(
        players,
        draw(st.lists(st.integers(1, largest), min_size=1, max_size=3)),
        draw(st.sampled_from(["bid", "shortfall"])),
        draw(st.sampled_from(["free", "trump"])),
        cut,
        ranks,
    )


@st.composite
def any_game(draw, finished_too=True):
    rules = draw(any_rules())
    return random_game(rules, draw(seeds), draw(st.integers(0, rules.num_moves - (not finished_too))))
