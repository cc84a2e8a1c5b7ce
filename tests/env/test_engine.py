import random
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from bluke_env import Game, Rules, action_name
from bluke_env.engine.state import TABLE
from helpers import DATA, EVERY_VARIANT, cards, play, random_game, stacked
from referee import Referee


def test_a_plain_referee_agrees_move_by_move():
    seen, rng = Counter(), random.Random(0)
    for rules in EVERY_VARIANT * 8:
        decks = [rng.sample(rules.deck, len(rules.deck)) for _ in rules.hand_sizes]
        game = Game(rules, seed=rng.getrandbits(64), decks=decks)
        totals = [0] * rules.num_players
        for index, (size, deck) in enumerate(zip(rules.hand_sizes, decks, strict=True)):
            referee = Referee(rules, size, (game.first_dealer + index) % rules.num_players, deck, seen)
            result = None
            while result is None:
                assert game.to_act == referee.seat
                assert set(game.legal_actions) == referee.legal()
                assert set(game.view(referee.seat).hand) == referee.hands[referee.seat]
                action = rng.choice(game.legal_actions)
                result = game.apply(action)
                referee.apply(action, game.view(0).turned_card)
            totals = [total + referee.points(seat) for seat, total in enumerate(totals)]
            assert (list(result.tricks_won), list(game.scores)) == (referee.tricks, totals)
        assert game.winners == tuple(seat for seat, total in enumerate(totals) if total == max(totals))
        seen["shared win"] += len(game.winners) > 1
    assert len(seen) == 12
    assert min(seen.values()) >= 5, seen


@pytest.mark.parametrize(
    ("hands", "bid", "penalty", "taken", "score"),
    [
        (["AS KS QS JS 10S 9S 8S 7S", "2H 3H 4H 5H 6H 7H 8H 9H"], 6, "bid", 8, 62),
        (["AS KS QS 2H 3H", "2S 3S 4S AH KH"], 5, "bid", 3, -50),
        (["AS KS QS 2H 3H", "2S 3S 4S AH KH"], 5, "shortfall", 3, -20),
    ],
)
def test_the_worked_scores(hands, bid, penalty, taken, score):
    game = play(stacked(hands, "2C", set_penalty=penalty), f"bid {bid}, bid 1")
    while not game.is_over:
        game.apply(game.legal_actions[-1])
    assert (game.score_sheet[0].tricks_won[0], game.scores[0]) == (taken, score)


def test_after_a_led_bluke_no_later_card_sets_a_suit():
    game = play(stacked(["LB 2C", "2H 3S", "3H 4D"], "AS"), "bid 1, bid 1, bid 1, LB, 2H")
    assert set(game.legal_actions) == set(cards("3H 4D"))


def test_the_standard_match():
    game = random_game(Rules(3), seed=1)
    assert [hand.hand_size for hand in game.score_sheet] == [*range(13, 0, -1), *range(2, 14)]
    assert [hand.dealer for hand in game.score_sheet] == [(game.first_dealer + n) % 3 for n in range(25)]
    assert len(game.actions) == game.rules.num_moves


@pytest.mark.parametrize("rules", [Rules(2), Rules(3), Rules(4), Rules(4, [1], ranks_per_suit=1)])
def test_the_opening_draw(rules):
    redraws, dealers = 0, Counter()
    for seed in range(300):
        game = Game(rules, seed=seed)
        high = low = set(range(rules.num_players))
        for drawn in game.opening_draw:
            assert set(drawn) == {seat for tied in (high, low) if len(tied) > 1 for seat in tied}
            ranks = {seat: card if card >= 52 else card % 13 for seat, card in drawn.items()}
            if len(high) > 1:
                high = {seat for seat in high if ranks[seat] == max(map(ranks.get, high))}
            if len(low) > 1:
                low = {seat for seat in low if ranks[seat] == min(map(ranks.get, low))}
        assert (high, low) == ({game.first_dealer}, {game.view(0).scorekeeper})
        assert high != low
        redraws += len(game.opening_draw) > 1
        dealers[game.first_dealer] += 1
    assert redraws > 5
    assert chisquare([dealers[seat] for seat in range(rules.num_players)]).pvalue > 0.001


def test_a_scripted_dealer_never_keeps_the_score():
    assert all(Game(seed=seed, dealer=2).view(0).scorekeeper != 2 for seed in range(40))


def test_a_seed_fixes_every_deck_whatever_is_played():
    def deals(choose):
        game = Game(seed=2**64 - 1, num_players=3)
        while not game.is_over:
            game.apply(choose(game.legal_actions))
        return [(hand.turned_card, sorted(hand.plays)) for hand in game.score_sheet]

    assert deals(min) == deals(max)


def test_decks_are_uniform():
    rules, counts = Rules(4, [13]), np.zeros((5, 54))
    for seed in range(2000):
        game = Game(rules, seed=seed, dealer=0)
        for seat in range(4):
            counts[seat, list(game.view(seat).hand)] += 1
        counts[4, game.view(0).turned_card] += 1
    assert min(chisquare(row).pvalue for row in counts) > 0.001


def test_a_cut_turns_any_undealt_card_but_the_top_one():
    rules, turned = Rules(2, [2], cut=True, ranks_per_suit=2), Counter()
    for seed in range(500):
        game = Game(rules, seed=seed, decks=[rules.deck])
        assert game.view(0).turned_card is None
        turned[play(game, "cut").view(0).turned_card] += 1
    assert sorted(turned) == list(rules.deck[5:])
    assert chisquare(list(turned.values())).pvalue > 0.001


def test_a_table_fits_in_a_kilobyte():
    assert TABLE.itemsize <= 1024


GOLDEN = {
    "2p": Rules(2),
    "3p": Rules(3, set_penalty="shortfall", bluke_lead="trump", cut=True),
    "4p": Rules(4),
    "small": Rules(4, [3, 2, 1], ranks_per_suit=3),
}


def playthrough(rules):
    game = Game(rules, seed=2026)
    lines = [f"dealer {game.first_dealer}, scorekeeper {game.view(0).scorekeeper}"]
    while not game.is_over:
        moves, result = [], None
        while result is None:
            moves.append(game.legal_actions[len(game.actions) * 7 % len(game.legal_actions)])
            result = game.apply(moves[-1])
        lines.append(
            f"{action_name(result.turned_card)}: {', '.join(map(action_name, moves))} = {result.totals}"
        )
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("name", GOLDEN)
def test_golden_playthroughs_pin_version_0(name):
    assert playthrough(GOLDEN[name]) == (DATA / f"playthrough-v0-{name}.txt").read_text()
