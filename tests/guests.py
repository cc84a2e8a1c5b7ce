"""Agents as users write them, for specs such as `guests:Lowest`."""

import os
import random


class Lowest:
    def act(self, view):
        return view.legal_actions[0]


class Seeded:
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def act(self, view):
        return self.rng.choice(view.legal_actions)


class Tiring(Lowest):
    """Fails on its 200th move."""

    moves = 0

    def act(self, view):
        self.moves += 1
        return super().act(view) if self.moves < 200 else 1 / 0


instance = Lowest()


def factory():
    return Lowest()


def function(view):
    return view.legal_actions[0]


def cheat(view):
    return 68


def raiser(view):
    raise KeyError("oops")


def crasher(view):
    os._exit(1)
