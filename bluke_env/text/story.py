"""A match retold move by move, for those who show it to people."""

from collections.abc import Iterator
from dataclasses import dataclass

from bluke_env.game import Game, HandResult, finished_hand_of
from bluke_env.view import PlayerView, view_of


@dataclass(frozen=True)
class Move:
    """`before` and `after` hold every seat's view. After a hand's last card they still show that hand."""

    seat: int
    action: int
    before: tuple[PlayerView, ...]
    after: tuple[PlayerView, ...]
    result: HandResult | None

    @property
    def trick_winner(self) -> int | None:
        """The seat that won a trick by this move, if it ended one."""
        gains = zip(self.before[0].tricks_won, self.after[0].tricks_won, strict=True)
        return next((seat for seat, (old, new) in enumerate(gains) if new > old), None)


def make_move(game: Game, action: int) -> Move:
    """`game.apply(action)`, with all that there is to tell of it."""
    return _move_from(_views(game), game, action)


def _views(game: Game) -> tuple[PlayerView, ...]:
    return tuple(map(game.view, range(game.rules.num_players)))


def _move_from(before: tuple[PlayerView, ...], game: Game, action: int) -> Move:
    mover = game.to_act
    result = game.apply(action)
    assert mover is not None
    if result is None:
        return Move(mover, action, before, _views(game), None)
    after = tuple(view_of(finished_hand_of(game), seat, game.rules) for seat in range(len(before)))
    return Move(mover, action, before, after, result)


def at_the_start(game: Game) -> Game:
    """The same match before its first move."""
    return Game(game.rules, seed=game.seed, dealer=game.first_dealer, decks=game.decks)


def moves_of(game: Game) -> Iterator[Move]:
    again = at_the_start(game)
    views = _views(again)
    for action in game.actions:
        yield (move := _move_from(views, again, action))
        views = _views(again) if move.result else move.after
