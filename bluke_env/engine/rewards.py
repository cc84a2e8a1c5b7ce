"""What each seat is paid when a hand ends."""

from bluke_env.engine.jit import compiled
from bluke_env.engine.scoring import hand_margin, hand_points, win_share
from bluke_env.engine.state import Array, Table, TableArray

REWARDS = ("points", "margin", "win")
POINTS, MARGIN, WIN = range(len(REWARDS))


@compiled
def hand_reward(table: Table, seat: int, kind: int) -> float:
    if kind == POINTS:
        return hand_points(table, seat)
    if kind == MARGIN:
        return hand_margin(table, seat)
    last_hand = table.hand_index + 1 == table.num_hands
    return win_share(table, seat) - 1.0 / table.players if last_hand else 0.0


@compiled
def pay_hand(tables: TableArray, row: int, kind: int, rewards: Array) -> None:
    """Add the finished hand's rewards to `rewards[row, seat]`."""
    for seat in range(tables[row].players):
        rewards[row, seat] += hand_reward(tables[row], seat, kind)
