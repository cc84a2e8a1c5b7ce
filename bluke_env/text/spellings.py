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
_PREAMBLE = re.compile(r"(?:(?:move|answer|action) )?(?:i )?(?:(?:play|lead) )?(?:the )?")

_MENTION = re.compile(
    rf"""(?<![^\W_])(?:
        cut | tap | [LH]B | (?:low|high)[ -]bluke
        | bid (?: [\W_]{{0,4}} (?:of\ )? \d+ | \ (?:of\ )? (?:{"|".join(_NUMBERS)}) )
        # "as", "ah" and "ad" are words too, so within a sentence an ace takes capitals.
        | (?:10|[2-9TJQK]) [CDHS] | (?-i:A[CDHS])
        | (?:10|[2-9TJQKA]) \ ?[{_SYMBOLS}] | [{_SYMBOLS}] [\ufe0e\ufe0f]? (?:10|[2-9TJQKA])
        | (?:10|[2-9JQK]|(?-i:A)|{"|".join(_RANK_WORDS)}) \ of\ (?:{"|".join(SUIT_NAMES)})
    )(?![^\W_])""",
    re.IGNORECASE | re.VERBOSE,
)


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


def action_spelled(text: str) -> int | None:
    """The one move that the whole text names, if it does."""
    plain = unicodedata.normalize("NFKC", text).translate(_TO_LETTERS).lower()
    words = _GAPS.sub(" ", plain).strip(" .,;!?。")
    return _ACTIONS.get(_PREAMBLE.sub("", words, count=1))


def actions_mentioned(text: str) -> list[tuple[int, int]]:
    """Each move that a longer text names, after its place in the text."""
    found = (
        (each.start(), action_spelled(re.sub(r"(?i)(?<=bid)[\W_]+", " ", each[0])))
        for each in _MENTION.finditer(text)
    )
    return [(start, action) for start, action in found if action is not None]
