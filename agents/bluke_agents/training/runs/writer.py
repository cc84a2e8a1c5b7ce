"""Writing a run's files, on a disk that may fail for a while."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from bluke_agents.networks.network import Network
from bluke_agents.networks.weights import save_weights
from bluke_agents.notices import warn
from bluke_agents.training.runs.folder import Row, RunFolder
from bluke_env import BlukeError
from bluke_env.files import write_whole, writing_to


class Keeper:
    """Rows and best weights wait here until the disk takes them."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._rows: list[Row] = []
        self._best: tuple[Network, dict[str, Any]] | None = None
        self._board: SummaryWriter | None = None
        self._warned: set[str] = set()

    @contextlib.contextmanager
    def trying(self) -> Iterator[None]:
        """A fault of the disk is a warning, given once until a checkpoint has been saved again."""
        try:
            yield
        except BlukeError as error:
            if str(error) not in self._warned:
                self._warned.add(str(error))
                warn(f"{error}; training goes on, and tries again at the next checkpoint")

    def keep_best(self, network: Network, provenance: dict[str, Any]) -> None:
        self._best = copy.deepcopy(network), provenance

    def log(self, row: Row) -> None:
        self._rows.append(row)
        with self.trying():
            self._catch_up()
        with self.trying(), self._charting():
            step = int(row["choices"])
            self._board = self._board or SummaryWriter(str(self._folder.tensorboard), purge_step=step)
            for name, value in row.items():
                self._board.add_scalar(name, value, step)

    def save(
        self, checkpoint: dict[str, Any], config: str, network: Network, provenance: dict[str, Any]
    ) -> None:
        self._catch_up()  # first, since the checkpoint takes these as written
        self._folder.save_checkpoint(checkpoint)
        write_whole(self._folder.config, config)
        save_weights(network, self._folder.weights, provenance)
        self._warned.clear()

    def close(self) -> None:
        if self._board is not None:
            with contextlib.suppress(BlukeError), self._charting():
                self._board.close()

    def _catch_up(self) -> None:
        if self._rows:
            self._folder.append_metrics(self._rows)
            self._rows.clear()
        if self._best is not None:
            save_weights(self._best[0], self._folder.best_weights, self._best[1])
            self._best = None

    @contextlib.contextmanager
    def _charting(self) -> Iterator[None]:
        """A writer whose thread has met a fault raises it for ever after, so it is dropped."""
        try:
            with writing_to(self._folder.tensorboard):
                yield
        except BlukeError:
            self._board = None
            raise
