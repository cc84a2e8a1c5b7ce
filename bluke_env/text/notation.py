"""Cards and actions as we write them."""

from collections.abc import Callable, Iterable

from bluke_env.engine.actions import CUT, FIRST_BID, NUM_ACTIONS, TAP, bid_of
from bluke_env.engine.cards import HIGH_BLUKE, LOW_BLUKE, NUM_RANKS
from bluke_env.errors import checked_integer

RANK_NAMES = ("2", "3", "4", "5", "6", "7", "8", "9", "10", "J", "Q", "K", "A")
SUIT_LETTERS = "CDHS"
SUIT_SYMBOLS = "♣♦♥♠"
SUIT_NAMES = ("clubs", "diamonds", "hearts", "spades")

_NAMES = {
    **{card: RANK_NAMES[card % NUM_RANKS] + SUIT_LETTERS[card // NUM_RANKS] for card in range(LOW_BLUKE)},
    LOW_BLUKE: "LB",
    HIGH_BLUKE: "HB",
    **{action: f"bid {bid_of(action)}" for action in range(FIRST_BID, TAP)},
    TAP: "tap",
    CUT: "cut",
}
_TO_SYMBOLS = str.maketrans(SUIT_LETTERS, SUIT_SYMBOLS)

CardName = Callable[[int], str]


def action_name(action: int, *, symbols: bool = False) -> str:
    """`AS`, `10H`, `LB`, `HB`, `bid 3`, `tap` or `cut`; with `symbols`, `A♠` and `10♥`."""
    name = _NAMES[checked_integer("action", action, 0, NUM_ACTIONS - 1)]
    return name.translate(_TO_SYMBOLS) if symbols and action < LOW_BLUKE else name


def describe_actions(actions: Iterable[int]) -> str:
    """Ids with their names, for error messages."""
    return ", ".join(
        f"{action} ({_NAMES[action]})" if action in _NAMES else str(action) for action in actions
    )


def as_typed(action: int) -> str:
    """As the terminal shows a card or other move."""
    return action_name(action, symbols=True)
