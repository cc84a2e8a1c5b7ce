"""Points for a hand, and who has won the match."""

from typing import Any

from bluke_env.engine.jit import compiled, inlined
from bluke_env.engine.state import MAX_HAND_SIZE, MAX_HANDS, MAX_PLAYERS, Table

POINTS_PER_BID_TRICK = 10
MAX_SCORE = POINTS_PER_BID_TRICK * MAX_HAND_SIZE * MAX_HANDS


@inlined
def bid_made(bid: Any, taken: Any) -> Any:
    return taken >= bid


@inlined
def points(bid: int, taken: int, shortfall_penalty: bool) -> int:
    made, penalty = bid_made(bid, taken), -POINTS_PER_BID_TRICK * (bid - taken * shortfall_penalty)
    return penalty + made * (POINTS_PER_BID_TRICK * bid + taken - bid - penalty)  # a jump would mispredict


@compiled
def hand_points(table: Table, seat: int) -> int:
    """A seat's points for the finished hand."""
    return points(table.bids[seat], table.tricks[seat], table.shortfall_penalty)


@compiled
def hand_margin(table: Table, seat: int) -> float:
    """A seat's points for the finished hand, less the mean of the others'."""
    total = 0
    for other in range(table.players):
        total += hand_points(table, other)
    own = hand_points(table, seat)
    return own - (total - own) / (table.players - 1)


@compiled
def score_hand(table: Table) -> None:
    for seat in range(MAX_PLAYERS):  # an unused seat bids and scores nothing
        table.scores[seat] += hand_points(table, seat)


@compiled
def win_share(table: Table, seat: int) -> float:
    """1 for the highest total, split evenly on a tie, and 0 for the rest."""
    level = 0
    for other in range(table.players):
        if table.scores[other] > table.scores[seat]:
            return 0.0
        level += table.scores[other] == table.scores[seat]
    return 1.0 / level
