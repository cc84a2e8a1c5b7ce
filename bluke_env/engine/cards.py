"""Card ids. A set of cards is an int64 with bit `card` set for each member."""

from bluke_env.engine.jit import inlined

NUM_SUITS = 4
NUM_RANKS = 13
NUM_CARDS = 54
LOW_BLUKE = 52
HIGH_BLUKE = 53
NO_CARD = -1
NO_SUIT = 4  # what `suit_of` gives for a Bluke, so a turned Bluke means no trump

ONE_SUIT = (1 << NUM_RANKS) - 1
TWOS = sum(1 << NUM_RANKS * suit for suit in range(NUM_SUITS))
SUITED_CARDS = (1 << LOW_BLUKE) - 1
BLUKES = 1 << LOW_BLUKE | 1 << HIGH_BLUKE
ALL_CARDS = SUITED_CARDS | BLUKES


@inlined
def suit_of(card: int) -> int:
    """0 to 3, or 4 for a Bluke."""
    return card * 79 >> 10  # `card // NUM_RANKS` for any action, in a third of the time


@inlined
def suit_cards(suit: int) -> int:
    """The cards of a suit; none for `NO_SUIT`."""
    return (ONE_SUIT << NUM_RANKS * suit) & SUITED_CARDS


@inlined
def cards_above(card: int) -> int:
    """The higher cards of the same suit."""
    return suit_cards(suit_of(card)) & (-2 << card)


def deck_cards(ranks_per_suit: int) -> int:
    """The deck that keeps the top ranks of each suit, and both Blukes."""
    ranks = ONE_SUIT & (-1 << NUM_RANKS - ranks_per_suit)
    return sum(ranks << NUM_RANKS * suit for suit in range(NUM_SUITS)) | BLUKES
