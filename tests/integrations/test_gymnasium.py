import copy
import random

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from bluke_agents.gym.vector import BlukeVectorEnv
from bluke_env import BlukeError, Game, IllegalActionError
from helpers import pick

ID = "bluke_agents:Bluke-v0"

pytestmark = pytest.mark.filterwarnings("ignore:an illegal action:UserWarning")


@pytest.mark.parametrize(
    "options", [{}, {"opponents": "random", "num_players": 2, "dict_keys": ("obs", "mask")}]
)
def test_gymnasiums_checker(options):
    env = gymnasium.make(ID, **options)
    check_env(env)
    assert env.action_masks().shape == (69,)


def test_stable_baselines3s_checker():
    env = gymnasium.make(ID)
    pytest.importorskip("stable_baselines3.common.env_checker").check_env(env)
    assert env.game.actions


def test_the_learner_gets_every_point_in_any_seat_and_the_last_mask_is_not_empty():
    env, rng, seats = (
        gymnasium.make(ID, hand_sizes=[2, 1, 3], canonical_suits=True, on_illegal="raise"),
        random.Random(0),
        set(),
    )
    for seed in range(30):
        (_, info), total, over = env.reset(seed=seed), 0, False
        while not over:
            assert (env.action_masks() == info["action_mask"]).all()
            _, reward, over, _, info = env.step(pick(info["action_mask"], rng))
            total += reward
        assert total == env.game.scores[info["seat"]]
        assert info["action_mask"].any()
        seats.add(info["seat"])
    assert seats == {0, 1, 2, 3}
    with pytest.raises(BlukeError, match=r"reset\(\)"):
        env.step(54)


def test_opponents_sit_clockwise_from_the_learner():
    env = gymnasium.make(
        ID, num_players=3, seat=2, opponents=["guests:Lowest", lambda view: view.legal_actions[-1]]
    )
    env.reset(seed=0, options={"dealer": 2})
    assert env.view().bids == (1, 13, None)


@pytest.mark.parametrize(
    "options", [{"opponents": ["random"] * 2}, {"seat": 4}, {"dict_keys": "ab"}, {"rewards": 1}]
)
def test_bad_options_are_named(options):
    for make in (gymnasium.make, gymnasium.make_vec):
        with pytest.raises(BlukeError, match=next(iter(options))):
            make(ID, **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {
            "num_players": 3,
            "opponents": ["random", "montecarlo:worlds=2"],
            "cut": True,
            "canonical_suits": True,
        },
        {
            "num_players": 2,
            "opponents": "ppo",
            "seat": 1,
            "reward": "win",
            "encoder": "planes",
            "dict_keys": ("o", "m"),
        },
    ],
)
def test_the_native_vector_env_matches_sync_step_for_step(options):
    options = options | {"hand_sizes": [3, 1, 2]}
    native, sync = gymnasium.make_vec(ID, 5, **options), gymnasium.make_vec(ID, 5, "sync", **options)
    assert isinstance(native, BlukeVectorEnv)
    assert native.metadata["autoreset_mode"] == sync.metadata["autoreset_mode"]
    rng, endings = random.Random(0), 0
    for seed in (11, None, [4, None, 2, 1, None]):
        ours, theirs = native.reset(seed=seed), sync.reset(seed=seed)
        for _ in range(30):
            kept, snapshot = ours, copy.deepcopy(ours)
            np.testing.assert_equal(ours, theirs)
            assert native.observation_space.contains(ours[0])
            actions = np.array(
                [pick(mask, rng) if rng.random() < 0.9 else 0 for mask in native.action_masks()]
            )
            ours, theirs = native.step(actions), sync.step(actions)
            np.testing.assert_equal(kept, snapshot)
            endings += ours[2].sum()
    assert endings >= 30


@pytest.mark.parametrize("make", [gymnasium.make, lambda name: gymnasium.make_vec(name, 3)])
def test_the_seeding_interface(make):
    def deals(env, seed=None):
        return [env.reset(seed=seed)[0], env.reset()[0]]

    env, other = make(ID), make(ID)
    np.testing.assert_equal(deals(env), deals(other, env.np_random_seed))
    deals(env, 7)
    with pytest.raises(BlukeError, match="seed"):
        env.reset(seed=-1)
    assert env.np_random_seed == 7
    assert env.np_random.random() == gymnasium.utils.seeding.np_random(7)[0].random()
    env.np_random, other.np_random = np.random.default_rng(1), np.random.default_rng(1)
    np.testing.assert_equal(deals(env), deals(other))
    assert env.np_random_seed == -1


def test_a_seed_deals_the_match_that_it_deals_everywhere():
    env, envs = gymnasium.make(ID), gymnasium.make_vec(ID, 3)
    observations, _ = envs.reset(seed=[1, None, 3])
    assert envs.np_random_seed[::2] == (1, 3)
    for seed, observation in zip(envs.np_random_seed, observations, strict=True):
        np.testing.assert_equal(env.reset(seed=seed)[0], observation)
        assert env.view().hand == Game(seed=seed).view(env.view().seat).hand
    with pytest.raises(BlukeError, match="need 3 seeds"):
        envs.reset(seed=[None])


def test_a_reset_mask_restarts_only_its_tables():
    seen = []
    for mode in ("vector_entry_point", "sync"):
        envs = gymnasium.make_vec(ID, 3, mode)
        envs.reset(seed=0)
        for seed in (None, 5, [7, 8, None]):
            envs.step(np.full(3, 54))
            seen.append(envs.reset(seed=seed, options={"reset_mask": np.array([True, False, True])})[0])
    np.testing.assert_equal(seen[:3], seen[3:])


def test_the_vector_env_refuses_one_illegal_action_whole_and_keeps_games():
    envs = gymnasium.make_vec(ID, 2, hand_sizes=[1], seat=0, on_illegal="raise", keep_games=True)
    envs.reset(seed=0)
    with pytest.raises(IllegalActionError, match="table 1"):
        envs.step([54, 0])
    rewards = sum(envs.step(envs.action_masks().argmax(1))[1] for _ in range(2))
    assert [game.scores[0] for game in envs.finished_games()] == rewards.tolist()


def test_record_video(tmp_path):
    moviepy = pytest.importorskip("moviepy")
    env = gymnasium.wrappers.RecordVideo(
        gymnasium.make(ID, hand_sizes=[2], render_mode="rgb_array"), str(tmp_path)
    )
    env.reset(seed=0)
    for _ in range(3):
        env.step(env.unwrapped.action_masks().argmax())
    env.close()
    with moviepy.VideoFileClip(next(tmp_path.glob("*.mp4"))) as video:
        assert (video.size, video.n_frames) == ([1024, 640], 4)
