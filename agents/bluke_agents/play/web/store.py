"""Tables on disk. A request reads its table and writes it back, so a restart loses nothing."""

import re
import secrets
from pathlib import Path

from fastapi import HTTPException

from bluke_agents.play.sitting import Sitting
from bluke_env.disk import check_writable
from bluke_env.record.format import RECORDS

MAX_OPEN_TABLES = 200


class Store:
    def __init__(self, folder: Path) -> None:
        self._open, self._finished = folder / "open", folder / "finished"
        for each in (self._open, self._finished):
            each.mkdir(parents=True, exist_ok=True)
            check_writable(each / "table", RECORDS)

    def new_id(self) -> str:
        if len(_newest_first(self._open)) >= MAX_OPEN_TABLES:
            raise HTTPException(
                429, f"{MAX_OPEN_TABLES} tables are open, which is the limit: finish or delete one"
            )
        return secrets.token_hex(8)

    def path(self, table: str) -> Path:
        if re.fullmatch("[0-9a-f]{16}", table):
            for folder in (self._finished, self._open):
                if (path := folder / f"{table}.jsonl").exists():
                    return path
        raise HTTPException(404, "there is no such table")

    def save(self, table: str, sitting: Sitting) -> None:
        sitting.save((self._finished if sitting.game.is_over else self._open) / f"{table}.jsonl")
        if sitting.game.is_over:
            (self._open / f"{table}.jsonl").unlink(missing_ok=True)

    def recent(self, finished: int) -> tuple[list[Path], int]:
        """Every open table, then the latest finished ones; and how many older ones there are."""
        over = _newest_first(self._finished)
        return _newest_first(self._open) + over[:finished], len(over[finished:])


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.jsonl"), key=lambda path: -path.stat().st_mtime)
