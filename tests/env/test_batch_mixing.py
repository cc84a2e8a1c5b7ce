"""A batch of many rules, and deals of the caller's own."""

from collections import Counter

import numpy as np
import pytest

from bluke_env import BatchEnv, BlukeError, Game, Rules
from helpers import EVERY_VARIANT
from test_batch import started
from test_batch_loop import make_forced_moves, play_out

ORDERED = np.arange(54)


@pytest.mark.parametrize("skip_forced", [False, True])
def test_each_table_plays_by_its_own_rules(skip_forced):
    rules = EVERY_VARIANT * 2
    options = {"skip_forced": skip_forced, "autoreset": False, "keep_games": True}
    batch = BatchEnv(len(rules), rules=EVERY_VARIANT, **options)
    batch.reset(range(len(rules)))
    totals = sum(step.rewards for step in play_out(batch))
    games = sorted(batch.finished_games(), key=lambda game: game.seed)
    assert [game.rules for game in games] == rules
    assert totals.tolist() == [[*game.scores, 0, 0][:4] for game in games]


def test_keywords_change_each_of_the_rules():
    batch = started(2, rules=[Rules(2), Rules(3, [4])], cut=True)
    assert [batch.view(row).rules for row in (0, 1)] == [Rules(2, cut=True), Rules(3, [4], cut=True)]
    batch = started(2, rules=Rules(hand_sizes=[4]), num_players=[2, 3])
    assert [batch.view(row).rules for row in (0, 1)] == [Rules(2, [4]), Rules(3, [4])]


@pytest.mark.parametrize(
    "options",
    [
        {"rules": []},
        {"rules": "standard"},
        {"rules": [Rules(), None]},
        {"rules": [Rules()], "num_players": [2]},
    ],
)
def test_bad_rules_are_refused(options):
    with pytest.raises(BlukeError, match="rules must be"):
        BatchEnv(2, **options)


@pytest.mark.parametrize(
    "rules",
    [
        [Rules(2, [2, 3]), Rules(3, [2, 3, 4, 5])] * 12,
        [Rules(2, [size] * hands) for size in range(1, 13) for hands in (2, 4)],
    ],
)
def test_staggering_spreads_a_list_as_long_as_the_batch(rules):
    batch = started(24, rules=rules, stagger=True)
    hands = Counter((len(view.rules.hand_sizes), view.hand_index) for view in map(batch.view, range(24)))
    assert hands == {(length, hand): 12 // length for length in (2, 4) for hand in range(length)}


@pytest.mark.parametrize("skip_forced", [False, True])
@pytest.mark.parametrize("rules", EVERY_VARIANT[::5])
def test_a_redealt_match_is_the_game_with_those_decks(rules, skip_forced):
    order = np.random.default_rng(0).permutation(54)
    batch = BatchEnv(2, rules=rules, skip_forced=skip_forced, autoreset=False, keep_games=True)
    batch.reset([7, 7])
    step = batch.redeal([order], rows=[1])
    game = Game(rules, seed=7, decks=[[card for card in order if card in rules.deck]])
    assert batch.view(0) == Game(rules, seed=7).view(game.to_act)
    np.testing.assert_array_equal(step.observation, batch.observe(step.seat))
    while not game.is_over:
        assert batch.view(1) == game.view(game.to_act)
        game.apply(action := batch.random_actions()[1])
        batch.step([action], rows=[1])
        if skip_forced:
            make_forced_moves(game)
    assert batch.view(1).scores == game.scores
    list(play_out(batch))
    assert len(batch.finished_games()) == 1


def test_a_table_can_be_redealt_whenever_its_hand_ends_and_keeps_its_rewards():
    rules = [Rules(2, [1, 3, 1, 2]), Rules(3, [2, 1], cut=True, ranks_per_suit=2)]
    batch, redealt = started(6, rules=rules, skip_forced=True, copy=False), 0
    for _ in range(40):
        step = batch.step(batch.random_actions(), observe=False)
        rewards, rows = step.rewards.copy(), np.flatnonzero(step.hand_done)
        step = batch.redeal(np.tile(ORDERED[::-1], (len(rows), 1)), rows=rows)
        np.testing.assert_array_equal(step.rewards, rewards)
        assert step.action_mask.sum(1).min() > 1
        assert all(53 in batch.view(row).hand for row in rows)
        redealt += len(rows)
    assert redealt > 20


def test_a_small_deck_may_be_padded():
    batch = started(1, rules=Rules(2, [2], ranks_per_suit=1))
    step = batch.redeal([[12, 25, 38, 51, 52, 53] + [-1] * 48], observe=False)
    assert (batch.view(0).hand, batch.view(0).turned_card, len(step.observation)) == ((12, 38), 52, 0)


@pytest.mark.parametrize("cut", [False, True])
@pytest.mark.parametrize(
    ("decks", "rows", "message"),
    [
        ([ORDERED], [0, 1], r"shape \(2, 54\)"),
        ([ORDERED * 1.0], [0], "must be integers"),
        ([ORDERED + 1], [0], "not 54"),
        ([ORDERED, [1, *ORDERED[1:]]], [0, 1], r"table 1: decks\[1\] .* lacks or repeats"),
        ([ORDERED, ORDERED - 1], [0, 1], "lacks or repeats"),
        ([ORDERED] * 3, None, "table 2 can be redealt only before the first move"),
    ],
)
def test_a_refused_redeal_changes_nothing(decks, rows, message, cut):
    batch = started(3, hand_sizes=[3], cut=cut)
    batch.step(batch.random_actions()[2:], rows=[2])
    before = batch.records.tobytes()
    with pytest.raises(BlukeError, match=message):
        batch.redeal(decks, rows=rows)
    assert batch.records.tobytes() == before
