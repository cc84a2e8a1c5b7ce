"""The records that the replay page has sent. They lie in a temporary folder while the server runs."""

import secrets
import tempfile
from collections.abc import AsyncIterable
from pathlib import Path

from fastapi import HTTPException
from starlette.requests import ClientDisconnect

from bluke_env.record.index import RecordIndex

MAX_KEPT = 4


class Uploads:
    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="bluke-", ignore_cleanup_errors=True)
        self._indexes: dict[str, RecordIndex] = {}  # the latest last

    async def receive(self, chunks: AsyncIterable[bytes], name: str) -> tuple[str, RecordIndex]:
        """Write a file as it arrives. It stays until it is discarded."""
        key = secrets.token_hex(8)
        path = Path(self._folder.name, key)
        try:
            with path.open("wb") as file:
                async for chunk in chunks:
                    file.write(chunk)
        except (OSError, ClientDisconnect) as error:
            self.discard(key)
            cause = error.strerror if isinstance(error, OSError) else "it was broken off"
            raise HTTPException(507, f"the server could not take {name}: {cause}") from None
        return key, RecordIndex(path, name)

    def keep(self, key: str, index: RecordIndex) -> None:
        self._indexes[key] = index
        if len(self._indexes) > MAX_KEPT:
            self.discard(next(iter(self._indexes)))

    def find(self, key: str) -> RecordIndex:
        if (index := self._indexes.get(key)) is None:
            raise HTTPException(404, "the server no longer holds this record: open it again")
        return index

    def discard(self, key: str) -> None:
        self._indexes.pop(key, None)
        Path(self._folder.name, key).unlink(missing_ok=True)

    def close(self) -> None:
        self._folder.cleanup()
