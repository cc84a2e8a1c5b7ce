"""Finding the move in a language model's reply."""

import re

from bluke_env.engine.actions import is_bid
from bluke_env.engine.cards import NUM_CARDS
from bluke_env.text.spellings import action_spelled, actions_mentioned
from bluke_env.view import PlayerView

_MARKER = re.compile(r"\b(?:move|answer|action)\W{0,3}(?::|=|\bis\b)", re.IGNORECASE)
_DECLARATION = re.compile(
    r"\bI(?:['’]ll|['’]d| will| shall| would)?(?: play| lead| choose| pick)?(?: the| to)?[\W_]*$",
    re.IGNORECASE,
)


def move_in(text: str, view: PlayerView) -> int | None:
    """The move that a reply settles on, legal or not.

    That is the one after its last "Move:", or else its last "I play ...", or else the last legal one named.
    """
    for marker in reversed(list(_MARKER.finditer(text))):
        line = text[marker.end() :].lstrip(" \t\r\n*_`").partition("\n")[0]
        if (alone := _lone_move(line, view)) is not None:
            return alone
        if named := _moves_named(line, view):
            return named[0][1]
    if (alone := _lone_move(text.strip().rpartition("\n")[2], view)) is not None:
        return alone
    named = _moves_named(text, view)
    declared = [move for start, move in named if _DECLARATION.search(text[max(start - 40, 0) : start])]
    moves = [move for _, move in named]
    likeliest = declared or [move for move in moves if move in view.legal_actions] or moves
    return likeliest[-1] if likeliest else None


def _lone_move(text: str, view: PlayerView) -> int | None:
    named = action_spelled(text)
    return action_spelled(f"bid {text}") if named is None and view.phase == "bid" else named


def _moves_named(text: str, view: PlayerView) -> list[tuple[int, int]]:
    """Each move of the kind that is due, with its place in the text."""
    return [(start, move) for start, move in actions_mentioned(text) if _phase_of(move) == view.phase]


def _phase_of(move: int) -> str:
    return "play" if move < NUM_CARDS else "bid" if is_bid(move) else "cut"
