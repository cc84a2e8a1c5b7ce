"""How closely a search expects the other seats to play as the network does."""

from typing import NamedTuple


class Outlook(NamedTuple):
    temperature: float  # a move this many logits short of the network's favourite is e times less likely
    least_fit: float  # and no move is less likely than this, so that none rules a hand out
    trust_in_belief: float  # the power of the belief's odds, which draw on the same moves as the fit does
    steps_between_worlds: int  # of the chain
    looseness: float  # the temperature at which the others move in playouts


LIKE_THE_NETWORK = Outlook(1.0, 0.06, 0.5, 8, 0.0)
STRANGERS = Outlook(1.5, 0.15, 0.7, 4, 1.0)
