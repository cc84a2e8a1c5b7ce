import copy
import pickle
import random

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, render_test, seed_test
from pettingzoo.test.state_test import state_test
from pettingzoo.utils import BaseWrapper, TerminateIllegalWrapper, average_total_reward

import bluke_env
from bluke_env import BlukeError, IllegalActionError
from helpers import pick

pytestmark = pytest.mark.filterwarnings(
    "ignore:(Observation|Action mask numpy array is all zeros|an illegal action):UserWarning"
)


def started(seed=0, **options):
    env = bluke_env.env(**options)
    env.reset(seed=seed)
    return env


def finish(env, rng):
    """Returns each agent's total by `last()`, and by `rewards`."""
    by_last, by_rewards = dict.fromkeys(env.agents, 0.0), dict.fromkeys(env.agents, 0.0)
    for agent in env.agent_iter():
        observation, reward, over, _, _ = env.last()
        by_last[agent] += reward
        env.step(None if over else pick(observation["action_mask"], rng))
        for name, paid in env.rewards.items():
            by_rewards[name] += paid
    return list(by_last.values()), list(by_rewards.values())


@pytest.mark.parametrize("players", [2, 3, 4])
@pytest.mark.parametrize(
    "options", [{}, {"cut": True, "canonical_suits": True, "encoder": "planes", "reward": "win"}]
)
def test_pettingzoo_conformance(players, options):
    options = options | {"num_players": players, "hand_sizes": [13, 1, 4]}
    api_test(pettingzoo.make("aec", "bluke/bluke-v0", **options), num_cycles=100)
    seed_test(lambda: bluke_env.env(**options), num_cycles=30)
    parallel_api_test(pettingzoo.make("parallel", "bluke/bluke-v0", **options), num_cycles=100)
    parallel_seed_test(lambda: bluke_env.parallel_env(**options), num_cycles=30)
    state_test(bluke_env.env(on_illegal="substitute", **options), bluke_env.parallel_env(**options), 30)


@pytest.mark.parametrize("players", [2, 3, 4])
@pytest.mark.parametrize("reward", ["points", "margin", "win"])
def test_every_reward_reaches_its_seat(players, reward):
    for seed in range(12):
        env = started(seed, num_players=players, reward=reward, hand_sizes=[1, 2, 1])
        by_last, by_rewards = finish(env, random.Random(seed))
        scores = np.array(env.game.scores)
        best = scores == scores.max()
        expected = {
            "points": scores,
            "margin": scores - (scores.sum() - scores) / (players - 1),
            "win": best / best.sum() - 1 / players,
        }[reward]
        assert by_last == pytest.approx(expected)
        assert by_rewards == pytest.approx(expected)


def test_the_parallel_view_hears_only_the_seat_to_act():
    env, totals = bluke_env.parallel_env(hand_sizes=[3, 2], on_illegal="raise"), np.zeros(4)
    observations, infos = env.reset(seed=1)
    with pytest.raises(IllegalActionError, match="who is to act"):
        env.step({})
    while env.agents:
        active = infos["player_0"]["active_agent"]
        assert [agent for agent, seen in observations.items() if seen["action_mask"].any()] == [active]
        actions = dict.fromkeys(env.agents, 68) | {active: observations[active]["action_mask"].argmax()}
        observations, rewards, _, _, infos = env.step(actions)
        totals += list(rewards.values())
    assert tuple(totals) == env.game.scores


def test_a_scripted_match():
    env, plain = bluke_env.env(num_players=3), started(9, num_players=3)
    env.reset(seed=9, options={"dealer": 2, "decks": [list(range(54))]})
    view = env.view("player_0")
    assert (view.dealer, view.hand, view.turned_card) == (2, tuple(range(0, 39, 3)), 39)
    assert env.agent_selection == "player_0"
    for each in (env, plain):
        finish(each, random.Random(0))
    turned = [[hand.turned_card for hand in each.game.score_sheet[1:]] for each in (env, plain)]
    assert turned[0] == turned[1]


@pytest.mark.parametrize("arguments", [{"seed": -1}, {"options": {"deck": []}}, {"options": {"dealer": 9}}])
def test_a_bad_reset_keeps_the_match(arguments):
    env = started()
    game = env.game
    with pytest.raises(BlukeError):
        env.reset(**arguments)
    assert env.game is game


@pytest.mark.parametrize(
    "options",
    [{"reward": "score"}, {"encoder": "plane"}, {"encoder": 3}, {"on_illegal": "end"}, {"render_mode": "x"}],
)
def test_bad_options_are_named(options):
    with pytest.raises(BlukeError, match=next(iter(options))):
        bluke_env.env(**options)


def test_use_before_reset_is_refused():
    for use in (lambda env: env.step(54), lambda env: env.last(), lambda env: env.state()):
        with pytest.raises(BlukeError, match=r"reset\(\)"):
            use(bluke_env.env())


def test_an_unseeded_reset_is_new_but_repeatable_and_keeps_the_options():
    def hands():
        env = started(7, num_players=2, hand_sizes=[9], cut=True)
        return [(env.view("player_0"), env.reset())[0] for _ in range(4)]

    state = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    assert hands() == hands()
    assert len(set(hands())) == 4
    assert {(view.phase, view.hand_size) for view in hands()} == {("cut", 9)}
    assert state == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002


@pytest.mark.parametrize("canonical", [False, True])
def test_an_illegal_action_changes_nothing(canonical):
    env = started(1, canonical_suits=canonical)
    for _ in range(5):
        env.step(env.last()[0]["action_mask"].argmax())
    legal = env.last()[0]["action_mask"].argmax()
    before = pickle.dumps(env)
    for action in (54, -1, 69, 2**32 + int(legal), 1.5, None):
        with pytest.raises(IllegalActionError, match=f"{env.agent_selection}.*legal actions: {legal} "):
            env.step(action)
    assert pickle.dumps(env) == before


def test_substitution_warns_once_and_counts():
    env = started(num_players=2, on_illegal="substitute")
    with pytest.warns(UserWarning, match="replaced") as caught:
        list(map(env.step, (0, 0, 68)))
    assert len(caught) == 1
    assert sorted(info["illegal_actions"] for info in env.infos.values()) == [1, 2]
    assert env.game.actions[:2] == (54, 54)
    with pytest.raises(IllegalActionError):
        env.step(69)


@pytest.mark.parametrize("flags", ["truncations", "terminations"])
@pytest.mark.parametrize("named", [["player_0", "player_1", "player_2"], ["player_0"], ["player_2"]])
def test_a_wrapper_may_end_the_match_for_any_seats(flags, named):
    env = BaseWrapper(started(num_players=3, hand_sizes=[1, 5]))
    for _ in range(5):
        env.step(env.game.legal_actions[0])
    getattr(env, flags).update(dict.fromkeys(named, True))
    ended = {}
    for agent in env.agent_iter(20):
        _, _, terminated, truncated, _ = env.unwrapped.last()
        if terminated or truncated:
            ended[agent] = "terminations" if terminated else "truncations"
            with pytest.raises(IllegalActionError, match="step with None"):
                env.step(54)
        env.step(None if agent in ended else env.game.legal_actions[0])
    assert not env.agents
    assert len(env.game.actions) <= 8
    assert ended == dict.fromkeys(env.possible_agents, "truncations") | dict.fromkeys(named, flags)


@pytest.mark.filterwarnings("ignore:an illegal action")
def test_what_a_wrapper_writes_to_infos_stays_and_to_rewards_lasts_one_step():
    env = started(on_illegal="substitute")
    agent = env.agent_selection
    env.infos[agent]["note"], env.rewards[agent] = "mine", 5.0
    assert env.last()[4] == {"illegal_actions": 0, "note": "mine"}
    env.step(0)
    assert env.infos[agent] == {"illegal_actions": 1, "note": "mine"}
    assert not any(env.rewards.values())


def test_pettingzoos_own_wrappers_and_tools():
    env = TerminateIllegalWrapper(bluke_env.env(num_players=2), illegal_reward=-7)
    env.reset(seed=0)
    env.step(0)
    assert sorted(finish(env, random.Random(0))[0]) == [-7, 0]
    env = bluke_env.env(hand_sizes=[2])
    assert average_total_reward(env, max_episodes=1) == sum(env.game.scores)


def test_returned_arrays_are_the_callers():
    env = started()
    kept = env.last()[0]
    snapshot = copy.deepcopy(kept)
    for array in env.last()[0].values():
        array[:] = 1
    np.testing.assert_equal(env.last()[0], snapshot)
    env.step(54)
    env.last()
    np.testing.assert_equal(kept, snapshot)


def test_rendering(capsys):
    render_test(bluke_env.env)
    assert "Hand 1 of 25" in capsys.readouterr().out
    env = bluke_env.env("ansi", num_players=2, hand_sizes=[2], render_seat=0)
    env.reset(seed=0, options={"dealer": 1, "decks": [list(range(53, -1, -1))]})
    for action in (55, 54, 51):
        env.step(action)
    assert env.render().splitlines() == [
        "Hand 1 of 1, 2 cards each. Turned Q♠: spades are trump.",
        "                     Bid  Won  Score  Cards",
        "  player_0             2    0      0  HB",
        "> player_1 (dealer)    1    0      0  (2 hidden)",
        "This trick: player_0 A♠",
        "player_1 to play",
    ]


def test_a_picture_from_one_seat_shows_no_other_hand():
    for seat, shows_others in ((1, False), (None, True)):
        env = started(render_mode="rgb_array", render_seat=seat)
        before = env.render()
        env._game = env.game.resample(1, seed=0)
        assert (env.render() != before).any() == shows_others


def test_a_score_sheet_that_is_read_late_is_the_same():
    decks = [np.random.default_rng(hand).permutation(54).tolist() for hand in range(3)]
    env, game = (
        bluke_env.env(hand_sizes=[2, 3, 1, 2]),
        bluke_env.Game(hand_sizes=[2, 3, 1, 2], seed=1, decks=decks),
    )
    env.reset(seed=1, options={"decks": decks})
    lines = []
    while not game.is_over:
        env.step(game.legal_actions[-1])
        lines.append(game.apply(game.legal_actions[-1]))
    for late in (env.game.clone(), env.game):
        assert late.scores == game.scores
        assert late.score_sheet == tuple(filter(None, lines))
