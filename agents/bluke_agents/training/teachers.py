"""Asking any agent about the positions of a batch."""

import numpy as np

from bluke_agents.players.seating import Seating
from bluke_agents.players.specs import AgentSpec, make_player
from bluke_env.engine.state import MAX_PLAYERS, TABLE, Array, TableArray
from bluke_env.envs.tables import concealed

_ROWS_AT_ONCE = 4096


def bytes_in_use(hands: int) -> int:
    """Of a table whose match has so many hands. The rest is 0."""
    assert TABLE.fields is not None
    return int(TABLE.fields["hand_sizes"][1]) + hands


def as_bytes(tables: TableArray) -> Array:
    return tables.view(np.uint8).reshape(len(tables), TABLE.itemsize)


def chances_at(agent: AgentSpec, table_bytes: Array, actions: Array) -> Array:
    """`[row, choice]`. An agent that remembers takes up each hand of each seat afresh."""
    player, tables = make_player(agent), np.zeros(len(table_bytes), TABLE)
    player.expect(MAX_PLAYERS, reuse_copies=True)
    as_bytes(tables)[:, : table_bytes.shape[1]] = table_bytes
    order = hands = np.arange(len(tables))
    if player.remembers:
        keys = np.stack([tables[name].astype(np.int64) for name in ("seat", "hand_index", "seed")])
        order = np.lexsort([tables["move_count"], *keys])
        hands = np.diff(keys[:, order], prepend=0).any(0).cumsum()
    chances = np.zeros(actions.shape, np.float32)
    for part in np.split(np.arange(len(order)), np.searchsorted(hands, hands[_ROWS_AT_ONCE::_ROWS_AT_ONCE])):
        rows = order[part]
        by_action = Seating(0, []).policies(player, concealed(tables, rows), hands[part] - hands[part[:1]])
        chances[rows] = np.take_along_axis(by_action, actions[rows], 1) * (actions[rows] >= 0)
    return chances
