"""Each example runs briefly on its real library: no illegal move, and the returns are the game's own."""

import importlib
import importlib.util
import json
import warnings

import gymnasium
import numpy as np
import pytest

from helpers import ROOT, python

pytestmark = pytest.mark.filterwarnings("error:an illegal action")


@pytest.fixture
def example(monkeypatch):
    def load(name, library):
        if importlib.util.find_spec(library) is None:
            pytest.skip(f"needs {library}")
        monkeypatch.syspath_prepend(ROOT)
        return importlib.import_module(f"examples.{name}")

    return load


@pytest.fixture
def final_scores(monkeypatch):
    """The learner's score in each match that a Gymnasium view finishes, by table."""
    scores, view = {}, type(gymnasium.make("Bluke-v0"))
    step = view.step

    def noting(env, action):
        result = step(env, action)
        if env.game.is_over:
            scores.setdefault(env, []).append(env.game.scores[result[4]["seat"]])
        return result

    monkeypatch.setattr(view, "step", noting)
    return scores


def test_maskable_ppo(example, final_scores, bluke):
    script = example("sb3_maskable_ppo", "sb3_contrib")
    model = script.build(steps_per_table=32, hand_sizes=[3, 3]).learn(1)
    returns = model.rollout_buffer.rewards.reshape(4, 8, 8).sum(1).T  # four matches of eight steps
    assert returns.tolist() == list(final_scores.values())
    model.save(script.MODEL_FILE)
    result = bluke("evaluate", "examples.sb3_maskable_ppo:agent", "--deals", 2, "--hand-sizes", 4, "--json")
    assert json.loads(result.out)["deals"] == 2


def test_torchrl(example):
    trainer = example("torchrl_ppo", "torchrl").SelfPlay()
    for _ in range(3):
        decisions, game = trainer.play_match(), trainer.table.game
        again, expected = type(game)(game.rules, seed=game.seed), []
        for action in game.actions:
            expected.append(game.scores[again.to_act] - again.scores[again.to_act])
            again.apply(action)
        assert game.is_over
        assert (20 * decisions["value_target"]).flatten().tolist() == pytest.approx(expected, abs=1e-4)
        before = [each.clone() for each in trainer.actor.parameters()]
        trainer.learn(decisions)
        assert all((old != new).any() for old, new in zip(before, trainer.actor.parameters(), strict=True))


def test_tianshou(example, final_scores):
    script = example("tianshou_dqn", "tianshou")
    table = script.table()
    buffer = script.train(1, 120, script.DummyVectorEnv([lambda: table])).buffer
    steps = buffer[buffer.sample_indices(0)]
    assert steps.obs.mask[np.arange(len(steps)), steps.act].all()
    returns = np.diff(steps.rew.cumsum()[steps.done], prepend=0)
    assert len(returns) == 10
    assert returns.tolist() == final_scores[table]


def test_rllib_in_process(example, monkeypatch):
    script = example("rllib_ppo", "ray")
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray must not start"))
    view = importlib.import_module("bluke_env.envs.rllib").BlukeMultiAgentEnv
    step, scores, substituted = view.step, [], []

    def noting(env, actions):
        result = step(env, actions)
        substituted.extend(info["illegal_actions"] for info in result[4].values())
        scores.extend([list(env.game.scores)] * env.game.is_over)
        return result

    with warnings.catch_warnings(action="ignore"):  # RLlib checks a new environment without masks
        trainer = script.SelfPlay()
    monkeypatch.setattr(view, "step", noting)
    episodes = trainer.play(6)
    returns = [
        [episode.agent_episodes[f"player_{seat}"].get_return() for seat in range(2)] for episode in episodes
    ]
    assert returns == scores
    assert (len(scores), set(substituted)) == (6, {0})
    before = [each.clone() for each in trainer.learner.module["shared"].parameters()]
    trainer.learn(episodes)
    assert any(
        (old != new).any()
        for old, new in zip(before, trainer.learner.module["shared"].parameters(), strict=True)
    )


def test_exact_exploitability_falls_under_both_methods(example):
    script = example("exact_exploitability", "pyspiel")
    for curve in (script.ppo_curve, script.cfr_curve):
        (_, _, first), (_, _, last) = curve(1, (1, 12))
        assert last < first / 2


@pytest.mark.parametrize(
    ("blocked", "code", "extra"),
    [
        ("sb3_contrib", "import examples.sb3_maskable_ppo", "sb3"),
        ("pyspiel", "import bluke_env; bluke_env.openspiel_game()", "openspiel"),
        ("fastapi", "from bluke_agents.cli import main; main(['serve'])", "web"),
    ],
)
def test_a_missing_extra_says_what_to_install(blocked, code, extra):
    result = python(f"import sys; sys.modules[{blocked!r}] = None; {code}", cwd=ROOT)
    assert f'{blocked} is not installed: run pip install ".[{extra}]"' in result.stderr.splitlines()[-1]
