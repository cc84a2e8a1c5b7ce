"""Ways to reach positions and to run commands, shared by the tests."""

import itertools
import random
import subprocess
import sys
from pathlib import Path

import numpy as np

from bluke_env import Game, Rules, parse_action

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
BLUKE = [sys.executable, "-m", "bluke_agents.cli"]

EVERY_VARIANT = [
    Rules(players, sizes, penalty, lead, cut, ranks)
    for players, penalty, lead, cut, (ranks, sizes) in itertools.product(
        (2, 3, 4), ("bid", "shortfall"), ("free", "trump"), (False, True), ((13, [12, 1, 5]), (3, [3, 1, 2]))
    )
]


def cards(text):
    return [parse_action(name) for name in text.split()]


def stacked(hands, turned, **options):
    """A one-hand game in which seat 0 leads and holds `hands[0]`."""
    hands = [cards(hand) for hand in hands]
    rules = Rules(len(hands), [len(hands[0])], **options)
    top = [*itertools.chain(*zip(*hands, strict=True)), *cards(turned)]
    return Game(rules, seed=0, dealer=len(hands) - 1, decks=[top + [c for c in rules.deck if c not in top]])


def play(game, moves):
    for move in moves.split(","):
        game.apply(parse_action(move))
    return game


def positions(rules, seed, every=1):
    """The same game, yielded as a seeded random match goes on."""
    game, rng = Game(rules, seed=seed), random.Random(seed)
    while not game.is_over:
        if rng.randrange(every) == 0:
            yield game
        game.apply(rng.choice(game.legal_actions))


def random_game(rules, seed, moves=None):
    game, rng = Game(rules, seed=seed), random.Random(seed)
    while not game.is_over and len(game.actions) != moves:
        game.apply(rng.choice(game.legal_actions))
    return game


def pick(mask, rng):
    return rng.choice(np.flatnonzero(mask).tolist())


def python(code, **options):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=240, **options
    )
