"""The low-level API: all that compiled agents and their hosts may take from the engine.

These functions read table records and check nothing. They serve `bluke_agents`, which is released with
this package, and may change with it; other programs should keep to the names in `bluke_env` itself.
"""

from bluke_env.encoders import BUILT_IN_ENCODERS, SLOT_ENCODERS, make_encoder
from bluke_env.encoders.base import observations_at
from bluke_env.encoders.slot_order import (
    cards_in_play,
    fill_action_slots,
    place_of,
    slot_of,
    slotted,
    suit_order,
)
from bluke_env.encoders.slots import SLOTS, write_slots
from bluke_env.encoders.slots_v0 import SCORE_FEATURES
from bluke_env.encoders.standings import hand_weight, weight_from
from bluke_env.encoders.suits import fill_plain_actions, first_suit, relabel_action, relabel_actions
from bluke_env.encoders.writing import fill_masks, thermometer, write_bits
from bluke_env.engine.actions import CUT, NUM_ACTIONS, TAP, bid_action, bid_of, is_bid
from bluke_env.engine.batch import apply_actions, fill_random_actions, play_random_matches
from bluke_env.engine.bits import below, count, highest, lowest, unsigned
from bluke_env.engine.cards import (
    BLUKES,
    LOW_BLUKE,
    NO_SUIT,
    NUM_CARDS,
    NUM_RANKS,
    NUM_SUITS,
    ONE_SUIT,
    SUITED_CARDS,
    TWOS,
    cards_above,
    suit_cards,
    suit_of,
)
from bluke_env.engine.deal import clear_hand, turn_up, turned_cards
from bluke_env.engine.hidden import (
    EVEN_ODDS,
    cards_held,
    count_deals,
    deal_unseen,
    holding_odds,
    new_deal_counts,
    unseen_cards,
)
from bluke_env.engine.jit import IS_COMPILING, compiled, compiled_loosely, native
from bluke_env.engine.moves import apply_action, first_action, legal_choices, lowest_legal_action
from bluke_env.engine.rng import (
    AGENTS_STREAM,
    SEATING_STREAM,
    random_below,
    random_fraction,
    random_member,
    substream,
)
from bluke_env.engine.scoring import bid_made, hand_margin, hand_points, points, score_hand, win_share
from bluke_env.engine.seats import seat_after, steps_between
from bluke_env.engine.state import (
    BIDDING,
    CUTTING,
    HAND_OVER,
    MAX_HAND_SIZE,
    MAX_PLAYERS,
    NO_BID,
    ONLY_ROW,
    PLAYING,
    RULES_VERSION,
    TABLE,
    Array,
    Table,
    TableArray,
)
from bluke_env.engine.tricks import cards_beating, playable_cards, tricks_left, winning_cards
from bluke_env.envs.aec import BlukeEnv
from bluke_env.envs.options import SUBSTITUTING
from bluke_env.envs.workers import Workers
from bluke_env.game import concealed_table, copy_table, rules_with
from bluke_env.rewards import REWARDS, WIN, hand_reward
from bluke_env.rules import STANDARD_HAND_SIZES, blank_table
from bluke_env.tables import MatchLog, Tables, batch_seeds, checked_actions, evaluation_seeds
from bluke_env.view import table_of, view_of

__all__ = [
    "AGENTS_STREAM",
    "BIDDING",
    "BLUKES",
    "BUILT_IN_ENCODERS",
    "CUT",
    "CUTTING",
    "EVEN_ODDS",
    "HAND_OVER",
    "IS_COMPILING",
    "LOW_BLUKE",
    "MAX_HAND_SIZE",
    "MAX_PLAYERS",
    "NO_BID",
    "NO_SUIT",
    "NUM_ACTIONS",
    "NUM_CARDS",
    "NUM_RANKS",
    "NUM_SUITS",
    "ONE_SUIT",
    "ONLY_ROW",
    "PLAYING",
    "REWARDS",
    "RULES_VERSION",
    "SCORE_FEATURES",
    "SEATING_STREAM",
    "SLOTS",
    "SLOT_ENCODERS",
    "STANDARD_HAND_SIZES",
    "SUBSTITUTING",
    "SUITED_CARDS",
    "TABLE",
    "TAP",
    "TWOS",
    "WIN",
    "Array",
    "BlukeEnv",
    "MatchLog",
    "Table",
    "TableArray",
    "Tables",
    "Workers",
    "apply_action",
    "apply_actions",
    "batch_seeds",
    "below",
    "bid_action",
    "bid_made",
    "bid_of",
    "blank_table",
    "cards_above",
    "cards_beating",
    "cards_held",
    "cards_in_play",
    "checked_actions",
    "clear_hand",
    "compiled",
    "compiled_loosely",
    "concealed_table",
    "copy_table",
    "count",
    "count_deals",
    "deal_unseen",
    "evaluation_seeds",
    "fill_action_slots",
    "fill_masks",
    "fill_plain_actions",
    "fill_random_actions",
    "first_action",
    "first_suit",
    "hand_margin",
    "hand_points",
    "hand_reward",
    "hand_weight",
    "highest",
    "holding_odds",
    "is_bid",
    "legal_choices",
    "lowest",
    "lowest_legal_action",
    "make_encoder",
    "native",
    "new_deal_counts",
    "observations_at",
    "place_of",
    "play_random_matches",
    "playable_cards",
    "points",
    "random_below",
    "random_fraction",
    "random_member",
    "relabel_action",
    "relabel_actions",
    "rules_with",
    "score_hand",
    "seat_after",
    "slot_of",
    "slotted",
    "steps_between",
    "substream",
    "suit_cards",
    "suit_of",
    "suit_order",
    "table_of",
    "thermometer",
    "tricks_left",
    "turn_up",
    "turned_cards",
    "unseen_cards",
    "unsigned",
    "view_of",
    "weight_from",
    "win_share",
    "winning_cards",
    "write_bits",
    "write_slots",
]
