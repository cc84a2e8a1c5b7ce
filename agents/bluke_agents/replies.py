"""Finding the move in a language model's reply."""

import contextlib
import re

from bluke_env import BlukeError, PlayerView, parse_action

_MARKER = re.compile(r"\b(?:move|answer|action)\W{0,3}(?::|=|\bis\b)", re.IGNORECASE)
_DECLARATION = re.compile(
    r"\bI(?:['’]ll|['’]d| will| shall| would)?(?: play| lead| choose| pick)?(?: the| to)?[\W_]*$",
    re.IGNORECASE,
)
_RANK_WORDS = "two three four five six seven eight nine ten jack queen king ace".split()  # noqa: SIM905
_RANKS = dict(zip(_RANK_WORDS, "23456789TJQKA", strict=True))
_SPELLED_CARD = re.compile(
    rf"\b({'|'.join(_RANK_WORDS)}|10|[2-9]) of (club|diamond|heart|spade)s\b", re.IGNORECASE
)
_MOVES = {
    "cut": r"cut|tap",
    "bid": r"bid[\W_]{0,4}(?:of )?\d+",
    # "as", "ah" and "ad" are words too, so within a sentence an ace takes capitals.
    "play": r"(?:10|[2-9TJQK])[CDHS]|(?-i:A[CDHS])|(?:10|[2-9TJQKA]) ?[♣♦♥♠♧♢♡♤]|[LH]B|(?:low|high) bluke",
}


def move_in(reply: str, view: PlayerView) -> int | None:
    """The move that the reply settles on, legal or not.

    That is the one after its last "Move:", or else its last "I play ...", or else the last legal one named.
    """
    text = _SPELLED_CARD.sub(lambda card: _RANKS.get(card[1].lower(), card[1]) + card[2][0].upper(), reply)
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
    text = text.strip(" \t\r*_`'\".!<>[](){}")
    return _parsed(f"bid {text}" if view.phase == "bid" and text.isdecimal() else text)


def _moves_named(text: str, view: PlayerView) -> list[tuple[int, int]]:
    """Each move of the kind that is due, with its place in the text."""
    found = re.finditer(rf"(?<![^\W_])(?:{_MOVES[view.phase]})(?![^\W_])", text, re.IGNORECASE)
    moves = ((each.start(), _parsed(re.sub(r"(?i)(?<=bid)\D+", " ", each[0]))) for each in found)
    return [(start, move) for start, move in moves if move is not None]


def _parsed(text: str) -> int | None:
    with contextlib.suppress(BlukeError):
        return parse_action(text)
    return None
