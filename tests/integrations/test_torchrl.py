import pytest

import bluke_env

envs = pytest.importorskip("torchrl.envs")

pytestmark = pytest.mark.filterwarnings("ignore:(PettingZoo in TorchRL|an illegal action)")


def test_gym_env_plays_a_match_by_the_mask():
    options = {"hand_sizes": [3, 2], "dict_keys": ("observation", "action_mask"), "on_illegal": "raise"}
    plain = envs.GymEnv("bluke_agents:Bluke-v0", categorical_action_encoding=True, **options)
    plain.set_seed(0)
    match = plain.rollout(100, lambda action_mask, _: action_mask.argmax())
    assert len(match) == 7
    assert match["next", "reward"].sum() == plain.game.scores[plain.view().seat]


def test_gym_env_passes_torchrls_checks_and_refuses_to_skip_frames():
    envs.check_env_specs(envs.GymEnv("bluke_agents:Bluke-v0"))
    with pytest.raises(bluke_env.BlukeError, match="frameskip must be 1"):
        envs.GymEnv("bluke_agents:Bluke-v0", frame_skip=2)


@pytest.mark.parametrize("use_mask", [True, False])
def test_the_parallel_view_plays_a_match_of_random_masked_actions(use_mask):
    table = bluke_env.parallel_env(for_tensors=True, hand_sizes=[3, 2], on_illegal="raise")
    env = envs.PettingZooWrapper(table, use_mask=use_mask, seed=0)
    envs.check_env_specs(env)
    match = env.rollout(100)
    assert tuple(match["next", "player", "reward"].sum(0).flatten().tolist()) == table.game.scores
    movers = match["player", "info", "active_seat"][:, 0].long()
    assert tuple(match["player", "action"][range(len(match)), movers].tolist()) == table.game.actions
