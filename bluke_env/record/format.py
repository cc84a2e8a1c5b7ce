"""What the writer and the reader of records agree on."""

from collections.abc import Sequence
from dataclasses import dataclass

from bluke_env.disk import Kind
from bluke_env.errors import BlukeError
from bluke_env.game import Game, is_whole

FORMAT_NAME = "bluke-record"
FORMAT_VERSION = 1
RECORDS = Kind("a record", rf'\{{.*"format"\s*:\s*"{FORMAT_NAME}"')

MAX_LINE_CHARACTERS = 65_536
MAX_NAME_CHARACTERS = 1_000


@dataclass(frozen=True)
class Record:
    """A match, finished or not, and the name of each seat."""

    game: Game
    players: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.game, Game):
            raise BlukeError(
                f"a record needs a Game, such as env.unwrapped.game, not {type(self.game).__name__}"
            )
        if not is_whole(self.game):
            raise BlukeError("a game from Game.from_view has no earlier moves, so it cannot be a record")
        seats = self.game.rules.num_players
        names = self.players or [f"player_{seat}" for seat in range(seats)]
        fit = isinstance(names, list | tuple) and len(names) == seats
        if not fit or not all(isinstance(name, str) and len(name) <= MAX_NAME_CHARACTERS for name in names):
            raise BlukeError(f"players must be {seats} names of at most {MAX_NAME_CHARACTERS:,} characters")
        object.__setattr__(self, "players", tuple(names))
