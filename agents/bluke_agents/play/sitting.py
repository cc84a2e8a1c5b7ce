"""One person's match against agents. It is saved as an ordinary record."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

from bluke_agents.players.base import Hint, Player
from bluke_agents.players.seating import MatchSeats, expect_seats
from bluke_env import BlukeError, Game, PlayerView, Record, read_records, write_records
from bluke_env.game import concealed_table
from bluke_env.text.notation import CardName, as_typed
from bluke_env.text.refusals import why_illegal
from bluke_env.text.story import Move, make_move
from bluke_env.text.table import YOU, display_names

PERSON = 0  # the seat; the opening draw makes every seat alike


class Sitting:
    """`opponents` are the specs of seats 1 and up, and `find_agent` gives the agent for one."""

    def __init__(
        self, game: Game, opponents: Sequence[str], find_agent: Callable[[str], Player], name: str = YOU
    ) -> None:
        self.game = game
        self._record = Record(game, [name, *opponents])
        self.names = display_names(self._record.players)
        self.seats = MatchSeats()
        self._agents = {spec: find_agent(spec) for spec in dict.fromkeys(opponents) if not game.is_over}

    @classmethod
    def load(cls, path: Path, find_agent: Callable[[str], Player]) -> Self:
        record = only_record(path)
        return cls(record.game, record.players[1:], find_agent, record.players[PERSON])

    @property
    def view(self) -> PlayerView:
        return self.game.view(PERSON)

    def play(self, action: int, card_name: CardName = as_typed) -> Move:
        if action not in self.view.legal_actions:
            raise BlukeError(why_illegal(self.view, action, card_name))
        return make_move(self.game, action)

    def agents_moves(self) -> Iterator[Move]:
        """Move the agents until it is the person's turn or the match is over."""
        while (seat := self.game.to_act) not in (None, PERSON):
            assert seat is not None
            yield make_move(self.game, self.seats.move(self._agents[self._record.players[seat]], self.game))

    def expect(self, *advisers: Player) -> None:
        """Tell the opponents, and any who give hints, how many seats each fills."""
        expect_seats([*advisers, *(self._agents[spec] for spec in self._record.players[1:] if self._agents)])

    def hint(self, adviser: Player) -> Hint:
        return self.seats.to_act(adviser, self.game).hint(concealed_table(self.game))

    def save(self, path: Path) -> None:
        write_records(path, self._record)


def only_record(path: Path) -> Record:
    records = read_records(path)
    record = next(records)
    if next(records, None) is not None:
        raise BlukeError(f"{path} holds more than one match, so it is not a saved game")
    return record
