"""Records as arrays for offline RL, written a match at a time."""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from bluke_env.encoders.suits import relabel_action
from bluke_env.engine.state import RULES_VERSION, Array
from bluke_env.envs.aec import BlukeEnv
from bluke_env.errors import BlukeError
from bluke_env.game import Game

DATASET_FORMAT = 1


def match_arrays(game: Game, **options: Any) -> dict[str, Array]:
    """A row for each move. `return` sums the mover's rewards from that move to the end of the record."""
    env = BlukeEnv(**vars(game.rules), **options)
    env.reset(game.seed, {"dealer": game.first_dealer, "decks": game.decks})
    seen, actions, seats, rewards = [], [], [], []
    for action in game.actions:
        agent = env.agent_selection
        trump = env.view(agent).trump if options.get("canonical_suits") else None
        seen.append(env.observe(agent))
        seats.append(env.game.to_act)
        actions.append(relabel_action(action, trump or 0))
        env.step(actions[-1])
        rewards.append(list(env.rewards.values()))
    returns = np.cumsum(rewards[::-1], axis=0)[::-1]
    return {
        "observation": np.array([each["observation"] for each in seen], env.encoder.batch_dtype),
        "action_mask": np.array([each["action_mask"] for each in seen]),
        "action": np.array(actions, np.int8),
        "seat": np.array(seats, np.int8),
        "return": returns[np.arange(len(seats)), np.array(seats)].astype(np.float32),
    }


class _GrowingArray:
    """A .npy file that takes rows as they come. NumPy pads the header so that its length can grow."""

    def __init__(self, file: BinaryIO, like: Array) -> None:
        self._file, self._like, self.rows = file, like[:0], 0
        self.write_header()

    def append(self, rows: Array) -> None:
        self._file.write(rows.tobytes())
        self.rows += len(rows)

    def write_header(self) -> None:
        self._file.seek(0)
        shape = (self.rows, *self._like.shape[1:])
        npy.write_array_header_1_0(self._file, npy.header_data_from_array_1_0(self._like) | {"shape": shape})


def write_dataset(games: Iterable[Game], folder: Path, **options: Any) -> dict[str, Any]:
    """Make `folder`, with a .npy file for each array, or on any fault nothing. Returns its description."""
    encoder = BlukeEnv(**options).encoder
    if folder.exists():
        raise BlukeError(f"{folder} already exists: choose another folder")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as scratch:
        partial = Path(scratch, "dataset")
        partial.mkdir()
        description = {
            "format_version": DATASET_FORMAT,
            "rules_version": RULES_VERSION,
            **options,
            "encoder": encoder.name,
            "encoder_version": encoder.version,
            **_write_arrays(games, partial, options),
        }
        (partial / "dataset.json").write_text(json.dumps(description, indent=2) + "\n")
        shutil.move(partial, folder)
    return description


def _write_arrays(games: Iterable[Game], folder: Path, options: dict[str, Any]) -> dict[str, int]:
    outputs: dict[str, _GrowingArray] = {}
    matches = 0
    with contextlib.ExitStack() as files:
        for game in filter(lambda game: game.actions, games):
            arrays = match_arrays(game, **options) | {"match": np.full(len(game.actions), matches, np.int32)}
            for name, rows in arrays.items():
                if name not in outputs:
                    outputs[name] = _GrowingArray(
                        files.enter_context((folder / f"{name}.npy").open("wb")), rows
                    )
                outputs[name].append(rows)
            matches += 1
        if not matches:
            raise BlukeError("the records hold no moves")
        for output in outputs.values():
            output.write_header()
    return {"matches": matches, "moves": outputs["action"].rows}
