"""The `slots` encoder against its documentation. Its leaks and symmetry are tested with the others'."""

from collections import Counter

import gymnasium
import numpy as np
import pytest

import bluke_agents  # noqa: F401 (registers the Gymnasium views)
import bluke_env
from bluke_env import BatchEnv
from bluke_env.encoders.slots import PASSED_LIMITS, SLOTS
from bluke_env.encoders.slots_v0 import SEAT, SIGNS, SITUATION
from bluke_env.encoders.standings import HANDS_LEFT_LIMITS, LEAD
from bluke_env.encoders.suits import canonical_view
from helpers import EVERY_VARIANT
from test_batch import started
from test_encoders import members, voids_in, walk


def beats(card, best, trump):
    if max(card, best) >= 52 or card // 13 == best // 13:
        return card > best
    return card // 13 == trump


def best_of(plays, trump):
    best = None
    for play in plays:
        best = play if best is None or beats(play[1], best[1], trump) else best
    return best


def unseen_in(view):
    return set(view.rules.deck) - {*view.hand, *(card for _, card in view.plays), view.turned_card}


def suits_in_order(view):
    def priority(suit):
        ranks = [card % 13 for card in reversed(view.hand) if card // 13 == suit]
        return suit == view.trump, suit == view.led_suit, len(ranks), ranks, suit

    return sorted(range(4), key=priority, reverse=True)


def slots_in(view):
    """The slot of each card in play."""
    best = best_of(view.trick, view.trump)
    in_play, slots = {*view.hand, *unseen_in(view), *(best or ())[1:]}, {52: 52, 53: 53}
    for place, suit in enumerate(suits_in_order(view)):
        from_the_top = sorted((card for card in in_play if card // 13 == suit), reverse=True)
        slots |= {card: 13 * place + above for above, card in enumerate(from_the_top)}
    return {card: slots[card] for card in in_play}


def signs_of(view, seat, suit):
    players, played, led, thrown = view.rules.num_players, 0, False, []
    for index, (who, card) in enumerate(view.plays):
        if (who, card // 13) == (seat, suit):
            played, led = played + 1, led or index % players == 0
            if best_of(view.plays[index - index % players : index + 1], view.trump) != (who, card):
                thrown.append(card)
    beneath = sum(13 * suit <= card < min(thrown, default=0) for card in unseen_in(view))
    void = suit in voids_in(view)[seat]
    return {"void": void, "played": played, "led": led, "thrown": bool(thrown), "beneath": -(-beneath // 2)}


def passed_by(view, seat, suit):
    players, passed = view.rules.num_players, set()
    for index, (who, card) in enumerate(view.plays):
        before = view.plays[index - index % players : index]
        if who == seat and before and not beats(card, best := best_of(before, view.trump)[1], view.trump):
            follows = card < 52 and card // 13 == before[0][1] // 13
            if suit == (card // 13 if follows else view.trump):
                passed |= {each for each in range(13 * suit, 13 * suit + 13) if beats(each, best, view.trump)}
    return len(passed & unseen_in(view))


def seat_of(view, seat):
    bid, left = view.bids[seat] or 0, view.hand_size - sum(view.tricks_won)
    needed = bid - view.tricks_won[seat]
    return {
        "bid": bid,
        "needed": needed * (needed <= left),
        "pressure": (4 - (left - needed)) * (0 < needed <= left),
        "made": (1 - needed) * (bid > 0),
        "set": needed > left,
        "has_played": seat in dict(view.trick),
        "winning": seat in (best_of(view.trick, view.trump) or ())[:1],
        "bids_first": view.phase == "bid" and seat == (view.dealer + 1) % len(view.bids),
    }


def situation_of(view):
    needed = sum(max((bid or 0) - won, 0) for bid, won in zip(view.bids, view.tricks_won, strict=True))
    following = view.led_suit is not None
    return {
        "bidding": view.phase == "bid",
        "leading": view.phase != "bid" and not view.trick,
        "no_trump": view.trump is None,
        "trump_led": following and view.led_suit == view.trump,
        "side_suit_led": following and view.led_suit != view.trump,
        "ruffed": following and best_of(view.trick, view.trump)[1] // 13 != view.led_suit,
        "void": following and all(card // 13 != view.led_suit for card in view.hand),
        "unclaimed": view.hand_size - sum(view.tricks_won) - needed + 3,
        "hand_size": view.hand_size // 4,
    }


def lead_of(view, points):
    spread = 12 * sum(size + 2 for size in view.rules.hand_sizes[view.hand_index :]) ** 0.5
    return {"ahead": int(4 * points / spread + 0.5), "behind": int(0.5 - 4 * points / spread)}


def test_every_field_is_what_the_view_says():
    reached = Counter()

    def check_counts(layout, values, counts):
        fields = layout.split(values)
        for name, count in counts.items():
            assert fields[name].tolist() == [index < count for index in range(len(fields[name]))], name
            reached[layout, name] += count > 0

    for rules in EVERY_VARIANT[::5]:
        for env in walk(rules, encoder="slots"):
            players, agent = rules.num_players, env.possible_agents[len(env.game.actions) % rules.num_players]
            view, observation = env.view(agent), env.observe(agent)["observation"]
            fields, slots, best = SLOTS.split(observation), slots_in(view), best_of(view.trick, view.trump)
            for seen in (view, canonical_view(view)):
                np.testing.assert_array_equal(env.encoder.encode(seen), observation)
            winning = [card for card in slots if best and beats(card, best[1], view.trump)]
            for name, cards in (("hand", view.hand), ("unseen", unseen_in(view)), ("winning", winning)):
                assert members(fields[name]) == sorted(slots[card] for card in cards)
            hands_left = len(rules.hand_sizes) - view.hand_index
            assert fields["hands_left"].tolist() == [hands_left <= limit for limit in HANDS_LEFT_LIMITS]
            check_counts(SLOTS, observation, {"tricks_left": view.hand_size - sum(view.tricks_won)})
            held = players * view.hand_size - len(view.plays) - len(view.hand)
            check_counts(SLOTS, observation, {"density": 10 * held // len(unseen_in(view) or [0])})
            assert fields["rules"].tolist() == [rules.set_penalty == "shortfall", rules.bluke_lead == "trump"]

            seats = [(view.seat + steps) % players for steps in range(players)]
            for place, suit in enumerate(suits_in_order(view)):
                assert fields["lengths"][place].sum() == min(sum(card // 13 == suit for card in view.hand), 6)
                for row, seat in enumerate(seats[1:]):
                    check_counts(SIGNS, fields["signs"][row, place], signs_of(view, seat, suit))
                    passed = [passed_by(view, seat, suit) >= limit for limit in PASSED_LIMITS]
                    assert fields["passed"][row, place].tolist() == passed
            leads = [view.scores[view.seat] - view.scores[seat] for seat in seats[1:]]
            for row, (seat, lead) in enumerate(zip(seats, [min(leads), *leads], strict=True)):
                check_counts(SEAT, fields["seats"][row], seat_of(view, seat))
                assert fields["high_bids"][row].sum() == max(seat_of(view, seat)["bid"] - 10, 0)
                assert fields["high_needs"][row].sum() == max(seat_of(view, seat)["needed"] - 9, 0)
                check_counts(LEAD, fields["standings"][row], lead_of(view, lead))
            for unused in (
                fields["signs"][players - 1 :],
                fields["seats"][players:],
                fields["standings"][players:],
            ):
                assert not unused.any()

            check_counts(SITUATION, fields["situation"], situation_of(view))
            situation = SITUATION.split(fields["situation"])
            acted = sum(map(bool, view.bids)) if view.phase == "bid" else len(view.trick)
            assert members(situation["players"]) == [players - 2]
            assert members(situation["still_to_act"]) == [players - 1 - acted]
    assert min(reached.values()) > 10


@pytest.mark.parametrize("canonical", [False, True])
def test_action_slots_say_where_each_card_held_is(canonical):
    batch = started(30, num_players=[2, 3, 4], stagger=True, cut=True, canonical_suits=canonical)
    for _ in range(30):
        for row, slots in enumerate(batch.action_slots()):
            view = canonical_view(batch.view(row)) if canonical else batch.view(row)
            expected = slots_in(view)
            assert slots.tolist() == [expected[each] if each in view.hand else each for each in range(69)]
        batch.step(batch.random_actions())


def test_every_environment_serves_slots():
    options = {"num_players": 3, "encoder": "slots"}
    parallel, single = bluke_env.parallel_env(**options), gymnasium.make("Bluke-v0", **options)
    observations, _ = parallel.reset(seed=4)
    batch = BatchEnv(1, **options)
    batch.reset([4])
    for seat, agent in enumerate(parallel.possible_agents):
        assert parallel.observation_space(agent).contains(observations[agent])
        np.testing.assert_array_equal(observations[agent]["observation"], batch.observe(seat)[0])

    seen, info = single.reset(seed=4)
    assert single.observation_space.contains(seen)
    expected = batch.encoder.encode(single.game.view(info["seat"]))
    np.testing.assert_array_equal(seen, expected)
    vector = gymnasium.make_vec("Bluke-v0", 1, **options)
    np.testing.assert_array_equal(vector.reset(seed=[4])[0][0], expected)
