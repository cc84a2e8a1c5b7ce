"""Showing a match to people."""

import sys
import warnings
from typing import Any

from bluke_env.errors import import_extra
from bluke_env.game import Game
from bluke_env.text.notation import SUIT_LETTERS, SUIT_SYMBOLS
from bluke_env.text.table import table_text

RENDER_MODES = ("ansi", "human", "rgb_array")


def render_game(game: Game, mode: str | None, seat: int | None) -> Any:
    """What `render()` gives in each mode, from one seat or, for None, with all hands open."""
    if mode is None:
        warnings.warn("render() shows nothing unless the environment has a render_mode", stacklevel=3)
        return None
    if mode == "rgb_array":
        import_extra("PIL", "pictures")
        from bluke_env.render.picture import table_picture

        return table_picture(game, seat)
    text = table_text(game, seat)
    if mode == "ansi":
        return text
    print(printable(text), end="\n\n")
    return None


def printable(text: str) -> str:
    """The text with letters for suits if standard output cannot show their symbols."""
    try:
        text.encode(getattr(sys.stdout, "encoding", None) or "utf-8")
    except UnicodeEncodeError:
        return text.translate(str.maketrans(SUIT_SYMBOLS, SUIT_LETTERS))
    return text
