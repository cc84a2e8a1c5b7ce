"""For compiled code on `BatchEnv.records`: the table's record, and the engine's functions that read it.

They check nothing. A set of cards is the bits of an int64. `apply_action` needs a table of your own, such
as a copy from `BatchEnv.concealed`.
"""

from bluke_env.engine.actions import bid_action, bid_of
from bluke_env.engine.bits import count, highest, lowest
from bluke_env.engine.cards import suit_cards, suit_of
from bluke_env.engine.hidden import unseen_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.moves import apply_action, first_action, legal_choices, lowest_legal_action
from bluke_env.engine.scoring import hand_margin, hand_points
from bluke_env.engine.state import BIDDING, CUTTING, HAND_OVER, PLAYING, TABLE

__all__ = [
    "BIDDING",
    "CUTTING",
    "HAND_OVER",
    "PLAYING",
    "TABLE",
    "apply_action",
    "bid_action",
    "bid_of",
    "compiled",
    "count",
    "first_action",
    "hand_margin",
    "hand_points",
    "highest",
    "legal_choices",
    "lowest",
    "lowest_legal_action",
    "suit_cards",
    "suit_of",
    "unseen_cards",
]
