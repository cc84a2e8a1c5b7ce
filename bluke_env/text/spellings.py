"""Reading moves as people and language models write them."""

import itertools
import re
import unicodedata
from collections.abc import Iterator

from bluke_env.engine.actions import NUM_ACTIONS, bid_action
from bluke_env.engine.cards import HIGH_BLUKE, LOW_BLUKE, NUM_RANKS
from bluke_env.errors import BlukeError, shown
from bluke_env.text.notation import RANK_NAMES, SUIT_LETTERS, SUIT_NAMES, SUIT_SYMBOLS, action_name

_NUMBERS = "one two three four five six seven eight nine ten eleven twelve thirteen".split()  # noqa: SIM905
_RANK_WORDS = [*_NUMBERS[1:10], "jack", "queen", "king", "ace"]
_SYMBOLS = SUIT_SYMBOLS + "♧♢♡♤"
_TO_LETTERS = str.maketrans(dict(zip(_SYMBOLS, [f" {each} " for each in SUIT_LETTERS * 2], strict=True)))

# Markup, quotes and brackets, the emoji selector that phones append to a suit, and any dash but a minus.
_GAPS = re.compile(r"""(?:[\s*_`'"‘’“”«»()\[\]{}<>:=\ufe0e\ufe0f]|-(?!\d))+""")
_PREAMBLE = re.compile(r"(?:(?:move|answer|action) )?(?:i (?:ll |will )?)?(?:play |lead |choose )?(?:the )?")
_LONGEST = 200  # of a spelling; normalizing a long run of accents takes quadratic time


def _spellings() -> Iterator[tuple[str, int]]:
    for action in range(NUM_ACTIONS):
        yield action_name(action), action
    for card in range(LOW_BLUKE):
        suit, rank = divmod(card, NUM_RANKS)
        letter, name = SUIT_LETTERS[suit], SUIT_NAMES[suit]
        marks = {RANK_NAMES[rank], RANK_NAMES[rank].replace("10", "T")}
        for mark in marks:
            yield from ((mark + letter, card), (letter + mark, card))
        for word, kind in itertools.product([*marks, _RANK_WORDS[rank]], [letter, name]):
            # Not "a spade", which could be any.
            forms = f"{word} {kind}", f"{word} of {kind}", f"{kind} {word}", f"{name[:-1]} {word}"
            yield from ((form, card) for form in forms)
    for height, card in (("low", LOW_BLUKE), ("high", HIGH_BLUKE)):
        yield from ((form, card) for form in (f"{height} bluke", f"{height}bluke", f"{height[0]} b"))
    for bid, word in enumerate(_NUMBERS, start=1):
        for parts in itertools.product(
            ("bid", "bid ", "bid of "), (str(bid), word), ("", " trick", " tricks")
        ):
            yield "".join(parts), bid_action(bid)


_ACTIONS = {spelling.lower(): action for spelling, action in _spellings()}


def parse_action(text: str) -> int:
    """The inverse of `action_name`, which also reads `**q♠**`, `SQ`, `queen of spades` and `Bid: 3`."""
    if (action := action_spelled(str(text))) is None:
        raise BlukeError(f"{shown(text)} is not a card or move; write them like AS, 10H, LB, HB or bid 3")
    return action


def action_spelled(text: str, bare_bids: bool = False) -> int | None:
    """The one move that the whole text names, if it does. With `bare_bids`, a number is a bid."""
    if len(text.strip()) > _LONGEST:
        return None
    plain = unicodedata.normalize("NFKC", text).translate(_TO_LETTERS).lower()
    words = _PREAMBLE.sub("", _GAPS.sub(" ", plain).strip(" .,;!?。"), count=1)
    is_number = bare_bids and not plain.lstrip().startswith(".")
    return _ACTIONS.get(words, _ACTIONS.get(f"bid {words}") if is_number else None)
