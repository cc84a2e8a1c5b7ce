import hashlib
import random

import numpy as np
import pytest

import bluke_env
from bluke_env import BlukeError, Encoder, Field, Layout, Rules
from bluke_env.encoders import BUILT_IN_ENCODERS, make_encoder
from bluke_env.encoders.cards import CARD, CARDS_SEAT, TABLE_ROW
from bluke_env.encoders.full_state import STATE_LAYOUT
from bluke_env.encoders.suits import canonical_view
from helpers import EVERY_VARIANT, pick, positions

NAMES = ["compact", "history", "planes"]


def walk(rules, seed=0, **options):
    env, rng = bluke_env.env(**vars(rules), **options), random.Random(seed)
    env.reset(seed=seed)
    while not env.game.is_over:
        yield env
        env.step(pick(env.last()[0]["action_mask"], rng))
    yield env


def members(row):
    return np.flatnonzero(row).tolist()


def binary(row):
    return sum(1 << bit for bit in members(row))


def as_vector_fields(planes):
    """The fields of `planes` in the form that `compact` has them."""

    def flat(plane):
        assert (plane[..., 13:] == plane[..., :1, 13:]).all()
        return np.concatenate([plane[..., :13].reshape(*plane.shape[:-2], 52), plane[..., 0, 13:]], -1)

    return (
        planes
        | {name: flat(planes[name]) for name in ("hand", "turned_card", "trick", "played")}
        | {name: planes[name][..., 0] for name in ("trump", "led_suit", "voids")}
        | dict(zip(("seats", "dealer", "to_act", "winning"), planes["roles"].T, strict=False))
        | dict(zip(("hand_size", "phase", "hands_left"), planes["match"], strict=False))
        | {"scores": np.hstack(planes["scores"])}
    )


def voids_in(view):
    voids, players = [set() for _ in view.scores], view.rules.num_players
    for index, (seat, card) in enumerate(view.plays):
        lead = view.plays[index - index % players][1]
        led = lead // 13 if lead < 52 else view.trump if view.rules.bluke_lead == "trump" else None
        if led is not None and card < 52 and card // 13 != led:
            voids[seat].add(led)
    return voids


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("canonical", [False, True])
def test_an_observation_decodes_back_to_the_view(name, canonical):
    for rules in EVERY_VARIANT[::5]:
        for env in walk(rules, encoder=name, canonical_suits=canonical):
            players, agent = rules.num_players, env.possible_agents[len(env.game.actions) % rules.num_players]
            view = canonical_view(env.view(agent)) if canonical else env.view(agent)
            seen = env.observe(agent)
            fields = env.encoder.layout.split(seen["observation"])
            fields = as_vector_fields(fields) if name == "planes" else fields

            def relative(*seats, view=view, players=players):
                return [(seat - view.seat) % players for seat in seats if seat is not None]

            assert members(seen["action_mask"]) == list(view.legal_actions)
            assert members(fields["hand"]) == list(view.hand)
            assert members(fields["trick"]) == sorted(card for _, card in view.trick)
            for key in ("turned_card", "trump", "led_suit"):
                assert members(fields[key]) == [each for each in [getattr(view, key)] if each is not None]
            assert members(fields["dealer"]) == relative(view.dealer)
            assert members(fields["to_act"]) == relative(view.to_act)
            assert set(members(fields["winning"])) <= set(relative(*dict(view.trick)))
            assert members(fields["phase"]) == [
                n for n, each in enumerate(("cut", "bid", "play")) if each == view.phase
            ]
            assert (fields["seats"].sum(), fields["hand_size"].sum()) == (players, view.hand_size)
            assert binary(fields["hands_left"]) == len(rules.hand_sizes) - view.hand_index - 1
            for seat, row in enumerate(relative(*range(players))):
                assert members(fields["played"][row]) == sorted(
                    card for who, card in view.plays if who == seat
                )
                assert set(members(fields["voids"][row])) == voids_in(view)[seat]
                assert fields["bids"][row].sum() == (view.bids[seat] or 0)
                assert fields["tricks_won"][row].sum() == view.tricks_won[seat]
                assert (
                    binary(fields["scores"][row, 1:]) * (1 - 2 * fields["scores"][row, 0])
                    == view.scores[seat]
                )
            if name == "history":
                plays = [[card, 54 + relative(seat)[0]] for seat, card in view.plays]
                assert [members(row) for row in fields["plays"] if row.any()] == plays
            np.testing.assert_array_equal(env.encoder.encode(view), seen["observation"])


@pytest.mark.parametrize("canonical", [False, True])
def test_the_rows_of_cards_decode_back_to_the_view(canonical):
    for rules in EVERY_VARIANT[::5]:
        for env in walk(rules, encoder="cards", canonical_suits=canonical):
            players, agent = rules.num_players, env.possible_agents[len(env.game.actions) % rules.num_players]
            view = canonical_view(env.view(agent)) if canonical else env.view(agent)
            rows = env.observe(agent)["observation"]
            cards, table = CARD.split(rows[:54, : CARD.size]), TABLE_ROW.split(rows[54])
            assert rows[:54, CARD.size :].sum() + table["card"].sum() == 0

            unseen = {*rules.deck} - {*view.hand, view.turned_card, *(card for _, card in view.plays)}
            assert members(rows[:54].any(1)) == list(rules.deck)
            assert (members(cards["held"]), members(cards["unseen"])) == (list(view.hand), sorted(unseen))
            assert members(cards["legal"]) == [action for action in view.legal_actions if action < 54]
            assert members(cards["turned"]) == [view.turned_card] * (view.turned_card is not None)
            assert members(cards["in_trick"]) == sorted(card for _, card in view.trick)
            assert set(members(cards["wins"])) <= {*view.hand, *unseen} & set(range(54 * bool(view.trick)))
            for name, suit in (("trump", view.trump), ("led", view.led_suit)):
                assert members(cards[name]) == [card for card in rules.deck if card // 13 == suit]
            assert cards["played_by"].sum() == len(view.plays)
            for index, (seat, card) in enumerate(view.plays):
                assert members(cards["played_by"][card]) == [(seat - view.seat) % players]
                assert binary(cards["trick"][card]) == index // players + 1
            voids = voids_in(view)
            for card in rules.deck[len(view.plays) % 5 :: 5]:
                suit, rank = divmod(card, 13)
                face = members(cards["suit"][card]), cards["rank"][card].sum(), cards["bluke"][card].sum()
                assert face == (([suit], rank, 0) if suit < 4 else ([], 12, rank + 1))
                above = sum(other // 13 == suit and other > card for other in unseen)
                assert cards["above"][card].sum() == min(above, 6)
                assert cards["length"][card].sum() == min(sum(held // 13 == suit for held in view.hand), 5)
                void = [
                    steps - 1 for steps in range(1, players) if suit in voids[(view.seat + steps) % players]
                ]
                assert members(cards["voids"][card]) == void

            seats = CARDS_SEAT.split(table["seats"])
            assert (seats["in_use"].sum(), table["bidding"][0]) == (players, view.phase == "bid")
            assert members(seats["dealer"]) == [(view.dealer - view.seat) % players]
            assert binary(table["tricks_left"]) == view.hand_size - sum(view.tricks_won)
            assert table["rules"].tolist() == [rules.set_penalty == "shortfall", rules.bluke_lead == "trump"]
            for seat, (bid, tricks) in enumerate(zip(view.bids, view.tricks_won, strict=True)):
                row = (seat - view.seat) % players
                assert (binary(seats["bid"][row]), binary(seats["tricks_won"][row])) == (bid or 0, tricks)
                assert seats["needed"][row].sum() == np.clip((bid or 0) - tricks, 0, 4)
            np.testing.assert_array_equal(env.encoder.encode(view), rows)


@pytest.mark.parametrize("name", BUILT_IN_ENCODERS)
def test_hidden_cards_do_not_leak(name):
    changed = 0
    for rules in EVERY_VARIANT[::7]:
        for env in walk(rules, encoder=name, canonical_suits=rules.cut):
            game, state = env.game, env.state()
            for seat, agent in enumerate(env.possible_agents):
                before = env.observe(agent), env.view(agent), env.infos[agent]
                env._game = game.resample(seat, seed=len(game.actions))
                np.testing.assert_equal((env.observe(agent), env.view(agent), env.infos[agent]), before)
                changed += (env.state() != state).any()
                env._game = game
    assert changed > 500


@pytest.mark.parametrize("name", BUILT_IN_ENCODERS)
def test_rotating_the_seats_changes_nothing(name):
    envs = [bluke_env.env(num_players=3, hand_sizes=[4, 3], encoder=name) for _ in range(3)]
    for dealer, env in enumerate(envs):
        env.reset(seed=1, options={"dealer": dealer})
    while not envs[0].game.is_over:
        for env in envs[1:]:
            np.testing.assert_equal(env.last(), envs[0].last())
        for env in envs:
            env.step(env.game.legal_actions[-1])


@pytest.mark.parametrize("name", NAMES)
def test_the_highest_and_lowest_scores_stay_inside_the_space(name):
    spades, hearts = range(39, 52), range(26, 39)
    dealt = [
        [card for pair in zip(*hands, strict=True) for card in pair]
        for hands in ((spades, hearts), (hearts, spades))
    ]
    # Seat 0 holds every trump but the turned 2, and the High Bluke in its place.
    decks = [[53 if card == 39 else card for card in top] + [39, *range(26), 52] for top in dealt] * 200
    env = bluke_env.env(num_players=2, hand_sizes=[13] * 400, encoder=name)
    env.reset(seed=0, options={"dealer": 1, "decks": decks})
    while not env.game.is_over:
        env.step(env.game.legal_actions[-1])
    assert env.game.scores == (52_000, -52_000)
    seen = env.observe("player_0")
    assert env.observation_space("player_0").contains(seen)
    assert env.state_space.contains(env.state())
    scores = env.encoder.layout.split(seen["observation"])["scores"]
    assert [binary(row) for row in (np.hstack(scores) if name == "planes" else scores)[:2]] == [
        104_000,
        104_001,
    ]


def test_canonical_suits_put_trump_first_and_keep_the_others_in_order():
    env = bluke_env.env(num_players=2, hand_sizes=[5], canonical_suits=True)
    top = [1, 5, 14, 6, 28, 7, 42, 8, 52, 9, 30]  # seat 0 holds 3C 3D 4H 5S LB, and a heart is turned
    env.reset(options={"dealer": 1, "decks": [top + [card for card in range(54) if card not in top]]})
    env.step(54)
    env.step(54)
    assert members(env.last()[0]["action_mask"]) == [2, 14, 27, 42, 52]
    env.step(2)
    assert env.view("player_1").plays == ((0, 28),)


def test_the_state_holds_every_hand():
    for env in walk(Rules(3, [4])):
        fields = STATE_LAYOUT.split(env.state())
        hands = [members(row) for row in (fields["hand"], *fields["other_hands"])]
        assert hands == [*(list(env.game.view(seat).hand) for seat in range(3)), []]


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("compact", "a106f1441e954720"),
        ("history", "a3b054278c102d73"),
        ("planes", "a3279f099f820dab"),
        ("cards", "49499b147568066c"),
        ("slots-v0", "7a375a74f1a367bb"),
    ],
)
def test_golden_observations_pin_version_0(name, digest):
    encoder, hashed = make_encoder(name), hashlib.sha256()
    for game in positions(Rules(3, [6, 5, 9], cut=True), seed=0):
        hashed.update(encoder.encode(game.view(1)).astype(np.int8).tobytes())
    assert (encoder.version, hashed.hexdigest()[:16]) == (0, digest)


def test_golden_observations_pin_version_1_of_slots():
    encoder, hashed = make_encoder("slots"), hashlib.sha256()
    for game in positions(Rules(3, [6, 13, 9], "shortfall"), seed=0):
        hashed.update(encoder.encode(game.view(1)).astype(np.int8).tobytes())
    assert (encoder.version, hashed.hexdigest()[:16]) == (1, "640bc2c0fb718872")


class Counts(Encoder):
    name = "counts"
    layout = Layout(Field("suits", (5,), high=13), Field("score", (1,), low=-1e5, high=1e5))

    def encode(self, view):
        return np.append(np.bincount(np.array(view.hand, int) // 13, minlength=5), view.scores[view.seat])


def test_a_users_encoder_serves_both_environments():
    options = {"encoder": Counts(), "canonical_suits": True}
    env, batch = bluke_env.env(**options), bluke_env.BatchEnv(1, **options)
    env.reset(seed=1)
    seen, view = env.last()[0], env.view(env.agent_selection)
    assert env.observation_space("player_0").contains(seen)
    assert seen["observation"][0] == sum(card // 13 == view.trump for card in view.hand)
    np.testing.assert_array_equal(batch.reset([1]).observation[0], seen["observation"])


def test_a_users_encoder_of_the_wrong_shape_is_named():
    encoder = Counts()
    encoder.layout = Layout(Field("too_short", (2,)))
    with pytest.raises(BlukeError, match=r"'counts' returned shape \(6,\)"):
        bluke_env.BatchEnv(1, encoder=encoder).reset()
