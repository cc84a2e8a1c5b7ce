"""Agents as users write them, for specs such as `guests:Lowest`."""

import os
import random
import time
import weakref
from pathlib import Path

import numpy as np

from bluke_agents import FunctionAgent, PolicyAgent, TextAgent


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


class Remembering:
    """Each seat's object checks that it is shown its own turns of one match, in order."""

    def __init__(self):
        self.seats, self.alive, self.most_alive = [], weakref.WeakSet(), 0

    def act(self, view):
        raise AssertionError("only the objects of new_match may act")

    def new_match(self, seat):
        memory = _Memory(seat)
        self.seats.append(seat)
        self.alive.add(memory)
        self.most_alive = max(self.most_alive, len(self.alive))
        return memory


class _Memory:
    def __init__(self, seat):
        self.seat, self.turns = seat, 0

    def act(self, view):
        cards_played = sum(view.rules.hand_sizes[: view.hand_index + 1]) - len(view.hand)
        if view.phase != "cut":
            assert (view.seat, self.turns) == (
                self.seat,
                cards_played + view.hand_index + (view.phase == "play"),
            )
            self.turns += 1
        return view.legal_actions[self.turns % len(view.legal_actions)]


even_policy = PolicyAgent(lambda seen: np.zeros((len(seen), 69)), temperature=1)
batched_function = FunctionAgent(lambda _, masks: masks.argmax(1), batched=True)
mute = TextAgent(lambda prompt: "Hmm.", retries=1)


def stalling(view):
    """Names its process in a file, and waits."""
    Path(f"stalled-{os.getpid()}").touch()
    time.sleep(600)


class Forgetful:
    """Stores its hand when it bids, and has no `new_match`."""

    hand, plays = (), 0

    def act(self, view):
        if view.phase == "bid":
            self.hand = view.hand
        elif view.phase == "play":
            played = [card for seat, card in view.plays if seat == view.seat]
            assert sorted([*view.hand, *played]) == sorted(self.hand), "another seat's or match's hand"
            self.plays += 1
        return view.legal_actions[0]


forgetful = Forgetful()
