"""A view comes from outside, and compiled code trusts the table that is built from it."""

import dataclasses
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bluke_agents import FunctionAgent, PolicyAgent, TextAgent, make_agent
from bluke_env import BatchEnv, BlukeError, Game, PlayerView, Rules, describe
from bluke_env.encoders import BUILT_IN_ENCODERS
from bluke_env.view import checked_view
from helpers import cards, play, stacked
from properties import any_game, any_rules, seeded

HANDS = ["AS KS 2H 3C", "QS 4H 5H 6C", "7D 8D 9H HB"]
BIDDING = play(stacked(HANDS, "2D"), "bid 1").view(1)
PLAYING = play(stacked(HANDS, "2D"), "bid 1, bid 2, bid 1, AS, QS, 7D, 9H, 2H").view(1)
SEARCHERS = ["random", "heuristic", "montecarlo:worlds=2", "ismcts:iterations=3"]


def with_plays(text, **changes):
    return {"plays": tuple(zip([0, 1, 2, 2, 0], cards(text), strict=False)), **changes}


@pytest.mark.parametrize(
    ("view", "changes", "words"),
    [
        (BIDDING, {"hand_index": 1}, "hand_index must"),
        (BIDDING, {"rules": None}, "rules must be a Rules"),
        (BIDDING, {"rules": Rules(2, [4])}, "for each seat"),
        (BIDDING, {"rules": Rules(3, [4], ranks_per_suit=5)}, "turned_card must"),
        (BIDDING, {"seat": 3}, "must be seats"),
        (BIDDING, {"dealer": 2**63}, "ids and counts"),
        (BIDDING, {"turned_card": None}, "turned_card must"),
        (BIDDING, {"bids": (5, None, None)}, "bids must"),
        (BIDDING, {"bids": (1, 0, None)}, "bids must"),
        (BIDDING, {"bids": (1, None, 1)}, "bids must"),
        (BIDDING, {"hand": cards("QS QS 5H 6C")}, "different cards"),
        (BIDDING, {"hand": cards("QS 2D 5H 6C")}, "different cards"),
        (BIDDING, {"hand": cards("QS")}, "add up"),
        (BIDDING, {"hand": (1.0, 2, 3, 4)}, "ids and counts"),
        (BIDDING, {"plays": ((0, 51),)}, "after all the bids"),
        (BIDDING, {"scores": (10**6, 0, 0)}, "scores are"),
        (BIDDING, {"hand_size": 5}, "hand_size must be 4"),
        (BIDDING, {"phase": "play"}, "phase must be 'bid'"),
        (BIDDING, {"trump": 0}, "trump must be 1"),
        (BIDDING, {"to_act": 2}, "to_act must be 1"),
        (BIDDING, {"legal_actions": (66,)}, r"legal_actions must be \(54, 55, 56, 57\)"),
        (PLAYING, {"tricks_won": (1, 0, 0)}, r"tricks_won must be \(0, 0, 1\)"),
        (PLAYING, {"led_suit": None}, "led_suit must be 2"),
        (PLAYING, with_plays("AS QS 7C 9H 2H"), "in turn"),
        (PLAYING, with_plays("AS QS 7D 9S 2H"), "follow suit"),  # seat 2 has shown that it has no spade
        (PLAYING, with_plays("AS 6C 7D 9H 2H", hand=cards("QS 4H 5H")), "follow suit"),
    ],
)
def test_each_contradiction_is_named(view, changes, words):
    with pytest.raises(BlukeError, match=f"no game gives this view: .*{words}"):
        checked_view(replace(view, **changes))


def test_voids_that_no_deal_could_fill_are_refused():
    game = play(
        stacked(["AS KS QS AH", "KH QH AC KC", "QC AD KD QD"], "LB", ranks_per_suit=3), "bid 1," * 3 + "AS"
    )
    view = play(game, "KH, QC").view(0)
    held = tuple(sorted(cards("AH AC KC")))  # which leaves two spades, and room for one undealt card
    with pytest.raises(BlukeError, match="no cards that they could hold"):
        checked_view(replace(view, hand=held, legal_actions=held))


def test_every_agent_and_encoder_checks():
    agents = [
        *map(make_agent, [*SEARCHERS, "ppo", "expert"]),
        FunctionAgent(lambda _, mask: mask.argmax()),
        FunctionAgent(lambda _, masks: masks.argmax(1), batched=True),
        PolicyAgent(lambda seen: np.zeros((len(seen), 69))),
        TextAgent(str),
    ]
    readers = [describe, *(encoder().encode for encoder in BUILT_IN_ENCODERS.values())]
    for name in ("act", "probabilities"):
        readers += [getattr(agent, name) for agent in agents if hasattr(agent, name)]
    for read in readers:
        with pytest.raises(BlukeError, match="hand_index"):
            read(replace(BIDDING, hand_index=1))
        with pytest.raises(BlukeError, match="PlayerView is needed"):
            read({"observation": None})


def test_a_view_that_could_be_is_taken_in_any_form():
    loose = replace(
        PLAYING,
        seat=np.int8(1),
        hand=[*reversed(PLAYING.hand)],
        plays=np.array(PLAYING.plays),
        bids=[1, 2, 1],
    )
    assert describe(loose) == describe(PLAYING)
    assert checked_view(replace(BIDDING, scores=np.array([90, -40, 0]))).scores == (90, -40, 0)
    batch = BatchEnv(1, 0, num_players=2, hand_sizes=[1, 1])
    batch.reset(scores=[[52_000, -52_000]])
    for _ in range(4):
        batch.step(batch.random_actions())
    assert checked_view(batch.view(0)) == batch.view(0)


@seeded
@given(any_game())
def test_every_real_view_passes(game):
    for view in map(game.view, range(game.rules.num_players)):
        assert checked_view(view) == view


NUMBERS = st.integers(-2, 70) | st.integers(0, 3)
ANYTHING = st.recursive(
    NUMBERS | st.none() | st.integers() | st.floats() | st.sampled_from(["play", "bid", "", np.arange(3)]),
    lambda inner: st.lists(inner, max_size=4).map(tuple),
    max_leaves=6,
)


def altered(draw, value):
    """Mostly a near miss, since those get furthest."""
    if isinstance(value, tuple) and value and draw(st.integers(0, 5)):
        index = draw(st.integers(0, len(value) - 1))
        middle = (altered(draw, value[index]),) * draw(st.sampled_from([1, 1, 1, 1, 0, 2]))
        return (*value[:index], *middle, *value[index + 1 :])
    return draw(any_rules() if isinstance(value, Rules) else NUMBERS if draw(st.integers(0, 3)) else ANYTHING)


@settings(seeded, max_examples=400)
@given(any_game(finished_too=False), st.data())
def test_any_altered_view_is_one_that_a_game_gives_or_is_refused(game, data):
    view = game.view(game.to_act)
    names = [field.name for field in dataclasses.fields(PlayerView)] + ["hand", "plays"] * 5
    for name in data.draw(st.lists(st.sampled_from(names), min_size=1, max_size=2)):
        view = replace(view, **{name: altered(data.draw, getattr(view, name))})
    try:
        sound = checked_view(view)
    except BlukeError:
        return
    assert describe(view) == describe(sound)
    for encoder in BUILT_IN_ENCODERS.values():
        assert encoder.layout.space().contains(encoder().encode(view))
    for spec in SEARCHERS if sound.legal_actions else ():
        assert make_agent(spec).act(view) in sound.legal_actions


def test_an_early_hand_cannot_end_the_match():
    game = Game(num_players=2, hand_sizes=[1], seed=0)
    while not game.is_over:
        game.apply(game.legal_actions[0])
    with pytest.raises(BlukeError, match="the last one"):
        checked_view(replace(game.view(0), rules=Rules(2, [1, 1])))
