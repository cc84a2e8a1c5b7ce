"""Records as arrays for offline RL, written a match at a time."""

import contextlib
import functools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from bluke_env.disk import making_folder
from bluke_env.engine.state import RULES_VERSION, Array
from bluke_env.envs.aec import BlukeEnv
from bluke_env.errors import BlukeError, checked_choice, import_extra
from bluke_env.files import PathLike, real_path
from bluke_env.game import Game
from bluke_env.record.format import Record
from bluke_env.record.replay import Replay

DATASET_FORMAT = 1


def match_arrays(game: Game, **options: Any) -> dict[str, Array]:
    """A row for each move. `return` sums the mover's rewards from that move to the end of the record."""
    replay = Replay(game, **options)
    returns = np.cumsum(replay.rewards[::-1], axis=0)[::-1]
    return {
        "observation": np.array(
            [each["observation"] for each in replay.seen], replay.env.encoder.batch_dtype
        ),
        "action_mask": np.array([each["action_mask"] for each in replay.seen]),
        "action": replay.actions.astype(np.int8),
        "seat": replay.seats.astype(np.int8),
        "return": returns[np.arange(len(returns)), replay.seats].astype(np.float32),
    }


class _GrowingArray:
    """A .npy file that takes rows as they come. NumPy pads the header so that its length can grow."""

    def __init__(self, file: BinaryIO, like: Array) -> None:
        self._file, self._like, self._rows = file, like[:0], 0
        self.write_header()

    def append(self, rows: Array) -> None:
        self._file.write(rows.tobytes())
        self._rows += len(rows)

    def write_header(self) -> None:
        self._file.seek(0)
        shape = (self._rows, *self._like.shape[1:])
        npy.write_array_header_1_0(self._file, npy.header_data_from_array_1_0(self._like) | {"shape": shape})


def write_dataset(
    records: Iterable[Record], folder: PathLike, format: str = "npy", **options: Any
) -> dict[str, Any]:
    """Make `folder`, of .npy files or for Minari, or on any fault nothing. Returns its description."""
    encoder = BlukeEnv(**options).encoder
    if checked_choice("format", format, ("npy", "minari")) == "minari":
        for module in ("minari", "h5py", "PIL"):
            import_extra(module, "minari")
    description = {
        "format_version": DATASET_FORMAT,
        "rules_version": RULES_VERSION,
        **options,
        "encoder": encoder.name,
        "encoder_version": encoder.version,
    }
    write = _write_arrays
    if format == "minari":
        from bluke_env.record.episodes import dataset_id, write_episodes

        write = functools.partial(write_episodes, name=dataset_id(real_path(folder)))
    with making_folder(folder) as partial:
        write(_counted(records, description), partial, options)
        (partial / "dataset.json").write_text(json.dumps(description, indent=2) + "\n")
    return description


def _counted(records: Iterable[Record], description: dict[str, Any]) -> Iterator[tuple[Game, Array]]:
    """The games that have moves, each with its seats' places in `description["players"]`."""
    numbers: dict[str, int] = {}
    description |= {"matches": 0, "moves": 0}
    for record in (each for each in records if each.game.actions):
        description["matches"] += 1
        description["moves"] += len(record.game.actions)
        places = [numbers.setdefault(name, len(numbers)) for name in record.players]
        yield record.game, np.array(places, np.int32)
    if not description["matches"]:
        raise BlukeError("the records hold no moves")
    description["players"] = list(numbers)


def _write_arrays(matches: Iterable[tuple[Game, Array]], folder: Path, options: dict[str, Any]) -> None:
    outputs: dict[str, _GrowingArray] = {}
    with contextlib.ExitStack() as files:
        for number, (game, players) in enumerate(matches):
            arrays = match_arrays(game, **options)
            arrays |= {
                "match": np.full(len(game.actions), number, np.int32),
                "player": players[arrays["seat"]],
            }
            for name, rows in arrays.items():
                if name not in outputs:
                    file = files.enter_context((folder / f"{name}.npy").open("wb"))
                    outputs[name] = _GrowingArray(file, rows)
                outputs[name].append(rows)
        for output in outputs.values():
            output.write_header()
