"""What the front ends in `bluke_agents` need to tell of a match: its words, pictures and files.

Like `kernel`, this may change from one release to the next.
"""

from bluke_env.notation import SUIT_NAMES, describe_actions
from bluke_env.record.arrays import write_dataset
from bluke_env.record.index import RecordIndex
from bluke_env.record.writing import recording
from bluke_env.refusals import bidding_rule, why_illegal
from bluke_env.render import RENDER_MODES, printable, render_game
from bluke_env.render.match_text import match_text
from bluke_env.render.text import (
    YOU,
    display_names,
    does,
    result_text,
    score_sheet_text,
    table_text,
)
from bluke_env.spellings import action_spelled, actions_mentioned
from bluke_env.story import Move, at_the_start, make_move, moves_of

__all__ = [
    "RENDER_MODES",
    "SUIT_NAMES",
    "YOU",
    "Move",
    "RecordIndex",
    "action_spelled",
    "actions_mentioned",
    "at_the_start",
    "bidding_rule",
    "describe_actions",
    "display_names",
    "does",
    "make_move",
    "match_text",
    "moves_of",
    "printable",
    "recording",
    "render_game",
    "result_text",
    "score_sheet_text",
    "table_text",
    "why_illegal",
    "write_dataset",
]
