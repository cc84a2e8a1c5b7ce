"""A whole match as plain text: every deal, bid and trick, then the score sheet."""

from collections.abc import Iterator, Sequence

from bluke_env.game import Game
from bluke_env.text.story import moves_of
from bluke_env.text.table import (
    display_names,
    does,
    hand_text,
    heading_text,
    result_text,
    score_sheet_text,
    trick_text,
)


def match_text(game: Game, names: Sequence[str], with_hands: bool = True) -> str:
    names = display_names(names)
    lines = [*_hand_lines(game, names)] if with_hands else []
    result = result_text(game, names) if game.is_over else "The match is unfinished."
    return "\n".join([*lines, score_sheet_text(game, names), result])


def _hand_lines(game: Game, names: Sequence[str]) -> Iterator[str]:
    width = max(map(len, names))
    for move in moves_of(game):
        view = move.after[0]
        if move.before[0].phase == "bid" and view.phase == "play":
            yield f"{heading_text(view)} {does(names[view.dealer], 'deal')}."
            for seat, name in enumerate(names):
                yield f"  {name:<{width}}  bids {view.bids[seat]:>2}  {hand_text(move.after[seat].hand)}"
        if move.trick_winner is not None:
            trick = trick_text(view.last_trick, names)
            yield f"  {sum(view.tricks_won):>2}. {trick}; to {names[move.trick_winner]}"
        if move.result is not None:
            yield ""
