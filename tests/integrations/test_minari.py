import numpy as np
import pytest

from bluke_env import Rules, write_records
from helpers import random_game

minari = pytest.importorskip("minari")


@pytest.mark.parametrize("flags", [[], ["--encoder", "planes", "--canonical-suits"]])
def test_each_seats_match_is_an_episode_with_masks_and_whole_rewards(bluke, tmp_path, monkeypatch, flags):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    whole, begun = random_game(Rules(3, [3, 1, 2], cut=True), 0), random_game(Rules(4, [2]), 1, moves=2)
    write_records("games", [whole, begun])
    assert bluke("dataset", "games", "--format", "minari", "--out", "bluke/some-v0", *flags).status == 0
    dataset = minari.load_dataset("bluke/some-v0")
    assert dataset.spec.dataset_id in minari.list_local_datasets()
    assert (dataset.total_episodes, dataset.total_steps) == (5, len(whole.actions) + 2)
    env = dataset.recover_environment()
    assert env.reset(seed=0)[0]["observation"] in dataset.observation_space["observation"]
    assert env.unwrapped.game.rules == whole.rules

    bluke("dataset", "games", "--out", "arrays", *flags)
    arrays = {name: np.load(f"arrays/{name}.npy") for name in ("observation", "seat", "match", "return")}
    for number, episode in enumerate(dataset):
        seen, is_whole = episode.observations, number < 3
        rows = (arrays["match"] != is_whole) & (arrays["seat"] == episode.infos["seat"][0])
        assert np.array_equal(seen["observation"][:-1], arrays["observation"][rows])
        assert np.array_equal(np.cumsum(episode.rewards[::-1])[::-1], arrays["return"][rows])
        assert (episode.infos["player"] == episode.infos["seat"]).all()
        assert episode.rewards.sum() == (whole.scores[number] if is_whole else 0)
        assert seen["action_mask"][np.arange(len(episode)), episode.actions].all()
        assert dataset.observation_space.contains({key: each[-1] for key, each in seen.items()})
        assert (episode.terminations[-1], episode.truncations[-1]) == (is_whole, not is_whole)
        assert not (episode.terminations | episode.truncations)[:-1].any()


def test_any_folder_name_gives_a_dataset_that_opens(bluke, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "elsewhere"))
    write_records("games", random_game(Rules(2, [1]), 0))
    bluke("dataset", "games", "--format", "minari", "--out", "my data")
    assert minari.load_dataset(str(tmp_path / "my data")).spec.dataset_id == "my_data-v0"


@pytest.mark.parametrize("name", ["bluke/mine", "my data-v0", "b/mine-v0", "data/mine-v0", "bluke/-v0"])
def test_a_name_that_would_spoil_minaris_list_is_refused(bluke, tmp_path, monkeypatch, name):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    write_records("games", random_game(Rules(2, [1]), 0))
    assert "Minari cannot list" in bluke("dataset", "games", "--format", "minari", "--out", name).err
    assert minari.list_local_datasets() == {}


def test_torchrl_replays_an_export(bluke, tmp_path, monkeypatch):
    datasets = pytest.importorskip("torchrl.data.datasets")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    write_records("games", [game := random_game(Rules(2, [3, 2]), 0)])
    bluke("dataset", "games", "--format", "minari", "--out", "bluke/some-v0")
    # The docs' remedy: TorchRL would keep only zeros, for any dataset.
    monkeypatch.setattr(
        datasets.minari_data.TensorDict, "memmap_like", datasets.minari_data.TensorDict.memmap
    )
    replay = datasets.MinariExperienceReplay(
        "bluke/some-v0", batch_size=4, root=tmp_path / "cache", load_from_local_minari=True
    )
    sample = replay.sample()
    assert len(replay) == len(game.actions)
    assert sample["observation", "action_mask"][range(4), sample["action"]].all()
