"""Records as a Minari dataset, in which each seat's match is one episode."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import minari
import numpy as np
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage
from minari.storage import get_dataset_path

from bluke_env.envs.aec import BlukeEnv
from bluke_env.files import real_path
from bluke_env.game import Game
from bluke_env.record.replay import Replay


def write_episodes(games: Iterable[Game], folder: Path, name: str, options: dict[str, Any]) -> None:
    env = BlukeEnv(**options)
    agent = env.possible_agents[0]
    storage = MinariStorage.new(
        folder / "data", env.observation_space(agent), env.action_space(agent), jpeg_encoding=False
    )
    storage.update_metadata({"dataset_id": name, "minari_version": minari.__version__})
    for game in games:
        storage.update_episodes(_episodes(Replay(game, **options)))


def dataset_id(folder: Path) -> str:
    """The folder's place among Minari's datasets, or else its name, in the form that Minari requires."""
    root = real_path(get_dataset_path())
    name = folder.relative_to(root).as_posix() if folder.is_relative_to(root) else folder.name
    name = re.sub(r"[^-\w/]", "_", name)
    return name if re.search(r".-v\d+$", name) else f"{name}-v0"


def _episodes(replay: Replay) -> Iterator[EpisodeBuffer]:
    """A step's reward is all that the seat is paid from that move until its next."""
    env = replay.env
    for seat in np.unique(replay.seats):
        moves = np.flatnonzero(replay.seats == seat)
        seen = [*(replay.seen[move] for move in moves), env.observe(env.possible_agents[seat])]
        is_last = moves == moves[-1]
        yield EpisodeBuffer(
            observations={key: np.array([each[key] for each in seen]) for key in seen[0]},
            actions=replay.actions[moves],
            rewards=np.add.reduceat(replay.rewards[:, seat], moves),
            terminations=is_last & env.game.is_over,
            truncations=is_last & (not env.game.is_over),
            infos={"seat": np.full(len(seen), seat)},
        )
