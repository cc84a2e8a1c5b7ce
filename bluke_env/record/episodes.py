"""Records as a Minari dataset, in which each seat's match is one episode."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import minari
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_dataset import DATASET_ID_RE
from minari.dataset.minari_storage import MinariStorage
from minari.storage import get_dataset_path

from bluke_env.engine.actions import NUM_ACTIONS
from bluke_env.engine.state import RULES_VERSION, Array
from bluke_env.envs.aec import BlukeEnv
from bluke_env.errors import BlukeError
from bluke_env.files import real_path
from bluke_env.game import Game
from bluke_env.record.replay import Replay

_TYPES = {"observation": np.float32, "action_mask": np.uint8}  # TorchRL reads no int8
_MASK = spaces.Box(0, 1, (NUM_ACTIONS,), np.uint8)


def write_episodes(
    matches: Iterable[tuple[Game, Array]], folder: Path, options: dict[str, Any], name: str
) -> None:
    """`matches` come with a number for each seat's player. The environment takes the first one's rules."""
    env, storage = BlukeEnv(**options), None
    seen = spaces.Dict(observation=env.encoder.layout.space(), action_mask=_MASK)
    for game, players in matches:
        storage = storage or MinariStorage.new(
            folder / "data", seen, spaces.Discrete(NUM_ACTIONS), _spec(game, options), jpeg_encoding=False
        )
        storage.update_episodes(_episodes(Replay(game, **options), players))
    assert storage is not None
    storage.update_metadata({"dataset_id": name, "minari_version": minari.__version__})


def dataset_id(folder: Path) -> str:
    """The folder's place among Minari's datasets, or else its name in the form that Minari requires."""
    root = real_path(get_dataset_path())
    is_listed = folder.is_relative_to(root)
    given = folder.relative_to(root).as_posix() if is_listed else folder.name
    name = re.sub(r"[^-\w/]", "_", given)
    name = name if re.search(r"[^/]-v\d+$", name) else f"{name}-v0"
    # Minari takes any folder that holds a `data` for a dataset, and one bad name spoils its whole list.
    if is_listed and not (name == given and DATASET_ID_RE.fullmatch(name) and "data" not in name.split("/")):
        raise BlukeError(
            f"Minari cannot list a dataset at {given!r} in {root}: name it as in bluke/mine-v0, with only "
            "letters, digits, - and _, a version at the end, and no folder of one letter or called data"
        )
    return name


def _spec(game: Game, options: dict[str, Any]) -> EnvSpec:
    return EnvSpec(
        f"Bluke-v{RULES_VERSION}",
        "bluke_agents.gym.single:BlukeGymEnv",
        order_enforce=False,
        disable_env_checker=True,
        kwargs=asdict(game.rules) | options | {"dict_keys": ["observation", "action_mask"]},
    )


def _episodes(replay: Replay, players: Array) -> Iterator[EpisodeBuffer]:
    """A step's reward is all that the seat is paid from that move until its next."""
    env = replay.env
    for seat in np.unique(replay.seats):
        moves = np.flatnonzero(replay.seats == seat)
        seen = [*(replay.seen[move] for move in moves), env.observe(env.possible_agents[seat])]
        is_last = moves == moves[-1]
        yield EpisodeBuffer(
            observations={
                key: np.array([each[key] for each in seen], dtype) for key, dtype in _TYPES.items()
            },
            actions=replay.actions[moves],
            rewards=np.add.reduceat(replay.rewards[:, seat], moves),
            terminations=is_last & env.game.is_over,
            truncations=is_last & (not env.game.is_over),
            infos={"seat": np.full(len(seen), seat), "player": np.full(len(seen), players[seat])},
        )
