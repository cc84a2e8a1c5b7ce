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

# Phases. A table rests in HAND_OVER, with the finished hand still in view, until `next_hand`.
CUTTING, BIDDING, PLAYING, HAND_OVER, MATCH_OVER = range(5)

NO_BID = 0

_FIELDS = [
    # The rules.
    ("players", np.int64),
    ("full_deck", np.int64),
    ("num_hands", np.int64),
    ("shortfall_penalty", np.bool_),
    ("bluke_leads_trump", np.bool_),
    ("asks_for_cut", np.bool_),
    # The turn.
    ("phase", np.int64),
    ("seat", np.int64),  # to act
    ("rng", np.uint64),  # free for random moves: each shuffle restarts it from the seed
    ("move_count", np.int64),  # in this match
    # The trick.
    ("trick_size", np.int64),
    ("led_suit", np.int64),  # to follow, or NO_SUIT
    ("best_card", np.int64),  # NO_CARD before the lead
    ("best_seat", np.int64),
    # The hand.
    ("hand_index", np.int64),
    ("hand_size", np.int64),
    ("dealer", np.int64),
    ("turned_card", np.int64),  # NO_CARD until it is turned
    ("trump", np.int64),  # or NO_SUIT
    ("play_count", np.int64),
    ("hands", np.int64, MAX_PLAYERS),
    ("played", np.int64, MAX_PLAYERS),  # by each seat, this trick included
    ("voids", np.int64, MAX_PLAYERS),  # the cards of every suit that a seat has failed to follow
    ("bids", np.int64, MAX_PLAYERS),
    ("tricks", np.int64, MAX_PLAYERS),
    # The match.
    ("scores", np.int64, MAX_PLAYERS),
    ("seed", np.uint64),
    ("scorekeeper", np.int64),
    # Sequences.
    ("play_cards", np.int8, MAX_PLAYS),
    ("play_seats", np.int8, MAX_PLAYS),
    ("cut_depth", np.int64),  # how far below the top undealt card a cut would land
    ("deck", np.int8, NUM_CARDS),  # from the top, as it was before the deal
    ("hand_sizes", np.int8, MAX_HANDS),
]

TABLE = np.dtype((np.record, _FIELDS), align=True)

Table: TypeAlias = Any  # one record; Numba reads its fields as attributes
TableArray: TypeAlias = NDArray[Any]
Array: TypeAlias = NDArray[Any]

ONLY_ROW = np.zeros(1, np.int64)  # the `rows` of a batch of one
