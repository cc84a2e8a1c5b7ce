"""Any match of a long record, without replaying those before it or holding the file in memory."""

import itertools
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TextIO

from bluke_env.errors import BlukeError
from bluke_env.files import PathLike, open_text
from bluke_env.record.format import MAX_LINE_CHARACTERS, RECORDS, Record
from bluke_env.record.reading import ListedMatch, in_file, listed_matches, most_lines

MAX_MATCHES = 200_000

_MATCHES_AT_A_TIME = 100


@dataclass(frozen=True, slots=True)
class Outcome:
    players: tuple[str, ...]
    totals: tuple[int, ...]
    finished: bool
    fault: str = ""  # of a match that cannot be read, which has no players


class RecordIndex:
    """Reads only as far as it is asked, and may serve many threads. Errors call the file `name`."""

    def __init__(self, path: PathLike, name: str) -> None:
        self._path, self._name = path, name
        self._outcomes: list[Outcome] = []
        self._starts = [(0, 1)]  # the position and line of each match, and of what follows the last
        self._reading = threading.Lock()

    def outcomes(self) -> Iterator[Outcome]:
        """Those of all matches, damaged ones too. A file that does not begin as a record is refused."""
        for index in itertools.takewhile(self._reach, itertools.count()):
            yield self._outcomes[index]

    def record(self, number: int) -> Record:
        """A match, counting from 1, with every move checked."""
        if number < 1:
            raise BlukeError("matches are numbered from 1")
        if not self._reach(number - 1):
            raise BlukeError(f"{self._name} has no match {number:,}: its last is {len(self._outcomes):,}")
        position, line = self._starts[number - 1]
        with open_text(self._path) as file, in_file(self._name):
            file.seek(position)
            return next(listed_matches(file, line)).replayed()

    def _reach(self, index: int) -> bool:
        """Read on until that match is known. Returns whether the file has it."""
        while min(index, MAX_MATCHES) >= len(self._outcomes):
            with self._reading:
                known = len(self._outcomes)
                if index >= known:
                    self._read_on()
                if index >= known == len(self._outcomes):
                    return False
        if index >= MAX_MATCHES:
            line = self._starts[MAX_MATCHES][1]
            raise BlukeError(f"{self._name}, line {line}: only {MAX_MATCHES:,} matches can be listed")
        return True

    def _read_on(self) -> None:
        position, line = self._starts[-1]
        with open_text(self._path) as file:
            file.seek(position)
            try:
                with in_file(self._name):
                    for match in itertools.islice(listed_matches(file, line), _MATCHES_AT_A_TIME):
                        self._note(_outcome(match), (file.tell(), match.body[-1][0] + 1))
            except BlukeError as error:
                if not self._outcomes and not self.begins_as_record():
                    raise
                self._note(Outcome((), (), False, str(error)), _next_header(file, *self._starts[-1]))

    def _note(self, outcome: Outcome, following: tuple[int, int]) -> None:
        self._starts.append(following)
        self._outcomes.append(outcome)

    def begins_as_record(self) -> bool:
        with open_text(self._path) as file:
            return _is_header(file.read(MAX_LINE_CHARACTERS).lstrip())


def _is_header(text: str) -> bool:
    return bool(re.match(RECORDS.start, text.lstrip("\ufeff \t"), re.IGNORECASE))


def _next_header(file: TextIO, position: int, line: int) -> tuple[int, int]:
    """The position and line of the next match after the one that begins there, or of the file's end."""
    file.seek(position)
    has_begun = False
    while text := file.readline(MAX_LINE_CHARACTERS):
        if has_begun and _is_header(text):
            break
        position, line, has_begun = file.tell(), line + text.endswith("\n"), has_begun or not text.isspace()
    return position, line


def _outcome(match: ListedMatch) -> Outcome:
    """A match with all its lines is taken at its word, which is far quicker. Any other is replayed."""
    players, end = tuple(match.blank.players), match.body[-1][1]
    totals = end.get("totals")
    is_whole = end["end"] == "finished" and len(match.body) == most_lines(match.blank.game.rules)
    if is_whole and isinstance(totals, list) and [*map(type, totals)] == [int] * len(players):
        return Outcome(players, tuple(totals), True)
    game = match.replayed().game
    return Outcome(players, game.scores, game.is_over)
