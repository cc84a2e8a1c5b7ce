"""One table's whole state as a NumPy record: assignment clones it, and a batch is an array."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bluke_env.engine.cards import NUM_CARDS

RULES_VERSION = 0  # rises whenever a seed or an action comes to mean something else

MAX_PLAYERS = 4
MAX_HAND_SIZE = 13
MAX_PLAYS = MAX_PLAYERS * MAX_HAND_SIZE
MAX_HANDS = 400

CUTTING, BIDDING, PLAYING, HAND_OVER, MATCH_OVER = range(5)
"""A phase. A table rests in `HAND_OVER`, with the finished hand still in view, until the next deal."""

NO_BID = 0

CACHE_LINE = 64  # bytes

# In order of use, since a large batch is only as fast as its tables come from memory.
_FIELDS = [
    # The first cache line is enough to choose a move and to check it.
    ("hands", np.int64, MAX_PLAYERS),
    ("rng", np.uint64),  # free for random moves: each shuffle restarts it from the seed
    ("move_count", np.int32),  # in this match
    ("hand_index", np.int16),
    ("num_hands", np.int16),
    ("players", np.int8),
    ("shortfall_penalty", np.bool_),
    ("bluke_leads_trump", np.bool_),
    ("asks_for_cut", np.bool_),
    ("phase", np.int8),
    ("seat", np.int8),  # to act
    ("trick_size", np.int8),
    ("led_suit", np.int8),  # to follow, or NO_SUIT
    ("best_card", np.int8),  # in the trick: NO_CARD before the lead
    ("best_seat", np.int8),
    ("hand_size", np.int8),
    ("dealer", np.int8),
    ("turned_card", np.int8),  # NO_CARD until it is turned
    ("trump", np.int8),  # or NO_SUIT
    ("play_count", np.int8),  # in this hand
    ("scorekeeper", np.int8),
    # What else a move or an observation needs.
    ("played", np.int64, MAX_PLAYERS),  # by each seat, this trick included
    ("voids", np.int64, MAX_PLAYERS),  # the cards of every suit that a seat has failed to follow
    ("full_deck", np.int64),
    ("scores", np.int32, MAX_PLAYERS),
    ("bids", np.int16, MAX_PLAYERS),
    ("tricks", np.int16, MAX_PLAYERS),
    ("play_cards", np.int8, MAX_PLAYS),
    ("play_seats", np.int8, MAX_PLAYS),
    # What only a deal needs.
    ("seed", np.uint64),
    ("cut_depth", np.int16),  # how far below the top undealt card a cut would land
    ("deck", np.int8, NUM_CARDS),  # from the top, as it was before the deal
    ("hand_sizes", np.int8, MAX_HANDS),
    ("padding", np.int8, 96),  # to an odd number of cache lines, which spreads tables over memory's channels
]

TABLE = np.dtype((np.record, _FIELDS), align=True)
"""The NumPy type of one table. Compiled code reads its fields as attributes."""

Table: TypeAlias = Any  # one record; Numba reads its fields as attributes
TableArray: TypeAlias = NDArray[Any]
Array: TypeAlias = NDArray[Any]

ONLY_ROW = np.zeros(1, np.int64)  # the `rows` of a batch of one
