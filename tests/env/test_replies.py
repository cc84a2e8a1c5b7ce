"""The replies here were written by a model, after the ways in which models answer."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bluke_env import BlukeError, action_name, describe, parse_action, prompt_for, read_move
from bluke_env.text.prompts import PROMPT_VERSION
from bluke_env.text.replies import MAX_REPLY
from helpers import DATA, EVERY_VARIANT, play, positions, stacked
from properties import any_game, seeded

HANDS = ["AS 8C 3C HB", "2C 4H 5C 6C"]
BIDDING = stacked(HANDS, "2D").view(0)
LEADING = play(stacked(HANDS, "2D"), "bid 1, bid 2").view(0)
FOLLOWING = play(stacked(HANDS, "2D"), "bid 1, bid 2, 3C").view(1)
CUTTING = stacked(HANDS, "2D", cut=True).view(0)

FORMS = [
    "{}",
    " **{}**.\n",
    "Move: {}",
    "move:{}<|im_end|>",
    "Some thought.\r\nMove: {}\r\n",
    "So it goes. **Move:** `{}`",
    "**Final answer: {}.**",
    "### Final Answer\n\n```\n{}\n```",
    "> __Action__ = [{}]",
    "Therefore, my move is {}.",
    "Move: <{}>",
    "Move: {} (the safest)",
    "Move: {} - it costs least",
    "Move: {}, because it costs least.\nGood luck!",
    "The final answer is $\\boxed{{{}}}$.",
    "\\[ \\boxed{{\\text{{{}}}}} \\]",
    "<answer>\n{}\n</answer>",
    "<move>{}</move>",
    '```json\n{{\n  "reasoning": "Move: pass would be wrong.",\n  "move": "{}"\n}}\n```',
    "{{'action': '{}', 'confidence': 0.9}}",
    "Move: {0}\n\nFinal answer: {0}",
]
THOUGHTS = [
    "{}",
    "<think>\nMove: 8C\nMove: bid 4\nNo.\n</think>\n\n{}",
    "Move: 8C\nThe template began this thought.</think>{}",
    "<reasoning>\\boxed{{8C}}?</reasoning><THINKING>Move: AS</THINKING>{}",
    "[THINK]Move: 8C\n[/THINK]{}",
    "<|channel|>analysis<|message|>Move: 8C\n<|end|><|start|>assistant<|channel|>final<|message|>{}",
]


@seeded
@given(any_game(finished_too=False), st.data(), st.sampled_from(THOUGHTS), st.booleans())
def test_any_legal_move_is_read_in_every_form(game, data, thought, symbols):
    move = data.draw(st.sampled_from(game.legal_actions))
    for form in FORMS:
        reply = thought.format(form.format(action_name(move, symbols=symbols)))
        assert read_move(reply, game.view(game.to_act)) == move, reply


@pytest.mark.parametrize(
    ("view", "reply", "move"),
    [
        (LEADING, " as\n", "AS"),
        (LEADING, "The High Bluke!", "HB"),
        (LEADING, "I'll play the three of clubs.", "3C"),
        (LEADING, "<think>Maybe the best move is 8C. No, too weak.</think>I play 3C.", "3C"),
        (LEADING, "The worst move: 8C\nOpponent's move: 2C\nMove: 3C", "3C"),
        (LEADING, "The answer is not plain. I could write Move: 8C here.\nMove: 3C", "3C"),
        (LEADING, "Move: 3C\nThat saves 8C, as 6C is still out.", "3C"),
        (LEADING, "Move: 3C\n**Reason:** 8C and AS can win later.", "3C"),
        (LEADING, "Move: 3C (three of clubs)", "3C"),
        (LEADING, '{"move": "3C", "instead_of": "8C"}', "3C"),
        (LEADING, '{"action": "play", "card": "3C"}', "3C"),
        (BIDDING, "I bid 2.", "bid 2"),
        (BIDDING, "2", "bid 2"),
        (BIDDING, "One could bid 1. Final answer: two.", "bid 2"),
        (BIDDING, '{"bid": 2, "sure_tricks": 1}', "bid 2"),
        (BIDDING, "\\boxed{\\text{bid } 2}", "bid 2"),
        (BIDDING, "Move: bid 2\nI hold 4 cards.", "bid 2"),
        (CUTTING, "A tap tells as much as a cut.\nMove: cut", "cut"),
    ],
)
def test_the_one_answer_is_taken(view, reply, move):
    assert read_move(reply, view) == parse_action(move)


REFUSED = {
    "has no line": [
        (LEADING, ""),
        (LEADING, "Play 3C, not 8C."),
        (LEADING, "If I play 8C, I lose"),
        (LEADING, "The card to hold back:\n8C"),
        (LEADING, "Maybe the best move is 8C."),
        (LEADING, "A bad move: 8C"),
        (LEADING, "Legal moves: 8C"),
        (LEADING, "8C?"),
        (LEADING, "<think>Move: 8C</think>"),
        (BIDDING, "I would never bid 4."),
        (CUTTING, "I will not cut."),
    ],
    "still thinking": [
        (LEADING, "<think>Maybe 3C.\nMove: 8C"),
        (LEADING, "<think><analysis>Clubs.</analysis>\nMove: 8C"),
        (LEADING, "<think>Clubs.</think>Move: 8C\n<think>Or"),
        (LEADING, "<|channel|>analysis<|message|>Move: 8C"),
    ],
    "not one move": [
        (LEADING, "8C is too weak.\nMove: pass"),
        (LEADING, "Move: 8C\nMove:"),
        (LEADING, "Move: not 8C"),
        (LEADING, "Move: 8C is too weak"),
        (LEADING, "Move: 8C or 3C"),
        (LEADING, "Move: 8C, 3C"),
        (LEADING, "Move: 8C?"),
        (LEADING, "~~Move: 8C~~ 3C"),
        (LEADING, "Move: 3"),
        *(
            (BIDDING, f"Move: {bid}")
            for bid in ["bid -2", "-2", "bid −2", "2.5", ".2", "2-3", "2 - 3", "bid 0"]
        ),
        (BIDDING, "Answer:\n1. Count the winners.\n2. Add one."),
    ],
    "just one answer": [
        (LEADING, "Move: 8C\nMove: 3C"),
        (LEADING, "Move: 3C\nThe worst move is 8C."),
        (LEADING, "\\boxed{3C} since 8C is kept"),
        (LEADING, "Move: 8C\nThe three of clubs is safer, so I go with that."),
        (LEADING, "Move: 8C\nI should keep 8C and lead 3♣."),
        (LEADING, "Move: 8C\nWait, let me count the"),
        (LEADING, "Move: 8C (if he is void)"),
        (LEADING, '"Move: 8C" would lose.'),
        (LEADING, "The answer is 8C. No, too weak."),
        (LEADING, '{"move": "8C"}\nActually the low one.'),
        (LEADING, '[{"move": "3C", "value": 9}, {"move": "8C", "value": 1}]'),
        (BIDDING, "Move: 2\nLet me go with 3 instead."),
        (BIDDING, "Move: bid 2\nFinal bid: 3"),
        (BIDDING, "Move: bid 2 (or 3)"),
    ],
    "KS is not legal: KS is not in the hand": [(LEADING, "Move: K♠")],
    "must follow suit or play a Bluke: 6C 5C 2C": [(FOLLOWING, "Move: 4H")],
    "bids from 1 to the size of the hand, 4": [(BIDDING, "Move: bid 5"), (BIDDING, "Move: AS")],
    "another player's turn": [(stacked(HANDS, "2D").view(1), "Move: bid 1")],
    "must be a string": [(LEADING, None), (LEADING, b"3C")],
}


@pytest.mark.parametrize(
    ("cause", "view", "reply"), [(cause, *case) for cause, cases in REFUSED.items() for case in cases]
)
def test_anything_else_is_refused_with_its_cause(cause, view, reply):
    with pytest.raises(BlukeError, match=re.escape(cause)):
        read_move(reply, view)


def test_a_long_reply_is_read_up_to_the_limit():
    assert action_name(read_move("I play 8C or so. " * 5000 + "\nMove: 3C", LEADING)) == "3C"
    with pytest.raises(BlukeError, match="at most 10,000,000 characters"):
        read_move("3C".ljust(MAX_REPLY + 1), LEADING)


def test_all_prompts_begin_with_the_rules_and_the_version():
    views = [game.view(game.to_act) for rules in EVERY_VARIANT[::5] for game in positions(rules, 0, every=9)]
    prompts = list(map(prompt_for, views))
    [opening] = {prompt.partition("Taking fewer")[0] for prompt in prompts}
    assert f"Prompt version {PROMPT_VERSION}." in opening
    assert "1 for each extra trick" in opening
    for view, prompt in zip(views, prompts, strict=True):
        assert describe(view) in prompt
        assert ("short of the bid" in prompt) == (view.rules.set_penalty == "shortfall")
        assert ("trump must be followed" in prompt) == (view.rules.bluke_lead == "trump")
        assert ("cuts the undealt cards" in prompt) == view.rules.cut


@seeded
@given(any_game(finished_too=False))
def test_unseen_cards_change_no_prompt(game):
    seat = game.to_act
    assert prompt_for(game.view(seat)) == prompt_for(game.resample(seat, seed=1).view(seat))


def test_other_wording_needs_another_version():
    stored = json.loads((DATA / f"prompts-v{PROMPT_VERSION}.json").read_text())
    other_rules = stacked(HANDS, "2D", cut=True, set_penalty="shortfall", bluke_lead="trump").view(0)
    assert list(map(prompt_for, [other_rules, BIDDING, FOLLOWING])) == stored
