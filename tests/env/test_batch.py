import copy
import pickle

import numpy as np
import pytest

import bluke_env
from bluke_env import BatchEnv, BlukeError, IllegalActionError
from bluke_env.envs.tables import batch_seeds, evaluation_seeds
from helpers import python

SHORT = {"hand_sizes": [3, 1, 2]}


def trace(env, steps, first=None):
    """Everything that `steps` random steps return, for the first tables."""
    results = [env.step(env.random_actions()) for _ in range(steps)]
    return [
        [array[:first] for array in (r.observation, r.action_mask, r.seat, r.rewards, r.done)]
        for r in results
    ]


def started(tables, seed=0, **options):
    env = BatchEnv(tables, seed, **options)
    env.reset()
    return env


@pytest.mark.parametrize(
    "options",
    [
        {"num_players": 2, "reward": "margin", "encoder": "history"},
        {"num_players": 3, "reward": "win", "cut": True, "canonical_suits": True, "encoder": "planes"},
        {"num_players": 4, "canonical_suits": True, "set_penalty": "shortfall", "bluke_lead": "trump"},
    ],
)
def test_each_table_is_an_aec_match_and_restarts_with_its_options(options):
    seeds, batch = [0, 5, 2**64 - 1], BatchEnv(3, **SHORT, **options)
    singles = [bluke_env.env(**SHORT, **options) for _ in seeds]
    for single, seed in zip(singles, seeds, strict=True):
        single.reset(seed=seed)
    step, matches = batch.reset(seeds), 0
    for _ in range(90):
        actions = batch.random_actions()
        for row, single in enumerate(singles):
            seen = single.last()[0]
            np.testing.assert_array_equal(step.observation[row], seen["observation"])
            np.testing.assert_array_equal(step.action_mask[row], seen["action_mask"])
            np.testing.assert_array_equal(batch.state()[row], single.state())
            assert batch.view(row) == single.view(f"player_{step.seat[row]}")
            single.step(actions[row])
        step = batch.step(actions)
        for row, single in enumerate(singles):
            assert step.rewards[row] == pytest.approx(list(single.rewards.values()))
            assert step.done[row] == single.game.is_over
            if step.done[row]:
                single.reset()
                matches += 1
    assert matches >= 6


def test_batch_size_and_threads_change_nothing():
    expected = trace(started(5, **SHORT), 80)
    np.testing.assert_equal(trace(started(2100, **SHORT), 80, first=5), expected)
    np.testing.assert_equal(trace(started(5, threads=3, **SHORT), 80), expected)
    np.testing.assert_equal(trace(started(2100, threads=2, **SHORT), 40), trace(started(2100, **SHORT), 40))


def test_seeds_share_no_match_with_each_other_or_with_evaluation():
    groups = [make(seed, 5000) for make in (batch_seeds, evaluation_seeds) for seed in (0, 1)]
    assert len(np.unique(np.concatenate(groups))) == 20_000
    env = started(50, hand_sizes=[1], keep_games=True)
    trace(env, 24)
    assert min(game.seed for game in env.finished_games()) >= 2**63 > groups[2].max()


def test_tables_take_several_player_counts_in_turn():
    env = started(4, num_players=[2, 3])
    assert [env.view(row).rules.num_players for row in range(4)] == [2, 3, 2, 3]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "actions",
    [[54, 54, bad] for bad in (-1, 69, 0, 2**32 + 54, 2**70, 1.5, np.nan, None, [54])] + [[54, 54], None, 54],
)
def test_bad_actions_change_no_table(actions, threads):
    env = started(3, threads=threads)
    before = pickle.dumps(env)
    with pytest.raises(IllegalActionError):
        env.step(actions)
    assert pickle.dumps(env) == before


def test_the_error_names_the_table_and_any_integer_array_works():
    env = started(3)
    with pytest.raises(IllegalActionError, match=r"table 1: seat \d .* action 7 \(9C\); legal actions: 54"):
        env.step([54, 7, 54])
    for actions in (np.full(3, 54, np.uint8), np.full(6, 55, np.int32)[::2], np.broadcast_to(56, 3)):
        env.step(actions)
    assert sorted(filter(None, env.view(2).bids)) == [1, 2, 3]


def test_substitution_counts_and_leaves_the_callers_array_alone():
    env, actions = started(3, on_illegal="substitute"), np.array([54, 0, 68])
    with pytest.warns(UserWarning, match="replaced"):
        assert env.step(actions).info["illegal_actions"].tolist() == [0, 1, 1]
    assert actions.tolist() == [54, 0, 68]
    with pytest.raises(IllegalActionError, match="table 2"):
        env.step([0, 0, 69])


def test_sizes_past_the_limit_and_use_before_reset_are_refused():
    for tables in (0, 10**9, 1.5):
        with pytest.raises(BlukeError, match="num_envs"):
            BatchEnv(tables)
    with pytest.raises(BlukeError, match=r"reset\(\)"):
        BatchEnv(2).step([54, 54])
    with pytest.raises(BlukeError, match="2 seeds"):
        BatchEnv(2).reset([1])


@pytest.mark.parametrize("copies", [True, False])
def test_buffers_are_reused_only_when_asked_and_writing_to_them_changes_no_game(copies):
    env, twin = started(4, copy=copies), started(4)
    first = env.step([54] * 4)
    twin.step([54] * 4)
    for array in (first.observation, first.action_mask, first.seat, first.rewards, first.done):
        array[:] = 9
    second = trace(env, 1)
    np.testing.assert_equal(second, trace(twin, 1))
    assert np.shares_memory(first.observation, second[0][0]) != copies


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copies_go_on_alike_and_apart(duplicate):
    env = started(4, threads=2, **SHORT)
    trace(env, 6)
    np.testing.assert_equal(trace(duplicate(env), 50), trace(env, 50))


def test_workers_never_hang_after_a_threaded_step_and_torch_keeps_its_threads():
    result = python("""
import multiprocessing, torch, bluke_env
torch.set_num_threads(3)
env = bluke_env.BatchEnv(64, 0, threads=2)
env.reset()
env.step(env.random_actions())
for method in ("fork", "spawn"):
    worker = multiprocessing.get_context(method).Process(target=env.step, args=(env.random_actions(),))
    worker.start()
    worker.join()
    print(worker.exitcode, torch.get_num_threads())
""")
    assert result.stdout.split() == ["0", "3", "0", "3"], result.stderr
