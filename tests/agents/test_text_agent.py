import json
import re
from pathlib import Path

import pytest

from bluke_agents import AgentError, TextAgent, evaluate
from bluke_env import BlukeError, Game, Rules, action_name, describe, parse_action
from helpers import EVERY_VARIANT, play, positions, random_game, stacked

HANDS = ["AS 10H 3H HB", "2C 4H 5C 6C"]
BIDDING = stacked(HANDS, "2D").view(0)
LEADING = play(stacked(HANDS, "2D"), "bid 1, bid 2").view(0)
CUTTING = stacked(HANDS, "2D", cut=True).view(0)


def scripted(*replies, **options):
    prompts = []
    return TextAgent(lambda prompt: prompts.append(prompt) or replies[len(prompts) - 1], **options), prompts


def test_a_description_reads_as_plain_text():
    assert describe(play(stacked(HANDS, "2D"), "bid 1, bid 2, AS, 2C, 3H").view(1)).splitlines() == [
        "You are seat 1 of 2 players; turns go in rising order of seats, from 0.",
        "Hand 1 of 1, with 4 cards each. Seat 1 deals.",
        "The turned card is 2D, so diamonds are trump.",
        "Seat 0: score 0, tricks bid: 1, tricks won: 1.",
        "Seat 1 (you): score 0, tricks bid: 2, tricks won: 0.",
        "Trick 1: seat 0 AS, seat 1 2C.",
        "Trick 2 so far: seat 0 3H.",
        "The suit to follow is hearts.",
        "Your cards: 4H, 6C, 5C.",
        "You are to play. Legal moves: 4H.",
    ]
    assert describe(random_game(Rules(2, [2]), 0).view(0)).endswith("The match is over.")
    with pytest.raises(BlukeError, match="PlayerView"):
        describe(Game())


@pytest.mark.parametrize("rules", EVERY_VARIANT[::7])
def test_a_description_names_just_the_cards_that_the_seat_has_seen(rules):
    for game in positions(rules, seed=1):
        for view in map(game.view, range(rules.num_players)):
            seen = {*view.hand, view.turned_card, *(card for _, card in view.plays)} - {None}
            named = re.findall(r"\b(?:(?:10|[2-9JQKA])[CDHS]|[LH]B)\b", describe(view))
            assert set(named) == set(map(action_name, seen))


@pytest.mark.parametrize(
    ("view", "reply", "move"),
    [
        (LEADING, " as\n", "AS"),
        (LEADING, "HB is safe, as is AS.\n**Move:** `10h`\nThat saves 3H.", "10H"),
        (LEADING, '{"move": "3H", "instead_of": "AS"}', "3H"),
        (LEADING, "I'll play the ace of spades, and keep HB.", "AS"),
        (LEADING, "Not AS. 10♥ is best, as it may draw out KH.", "10H"),
        (LEADING, "The High Bluke!", "HB"),
        (LEADING, "I lead ♥10 and keep ♠A.", "10H"),
        (BIDDING, "I will bid two, as AS is safe.", "bid 2"),
        (BIDDING, "With 4 cards and 2 sure tricks:\n3", "bid 3"),
        (BIDDING, "I bid **2**, since to bid 4 with AS is rash.", "bid 2"),
        (BIDDING, "One could bid 1. Final answer: 2.", "bid 2"),
        (CUTTING, "I will cut rather than tap.", "cut"),
    ],
)
def test_the_move_is_found_in_a_longer_reply(view, reply, move):
    agent, prompts = scripted(reply)
    assert agent.act(view) == parse_action(move)
    assert describe(view) in prompts[0]
    assert agent.slips == {"retries": 0, "fallbacks": 0}


def test_it_asks_again_with_the_cause_and_then_plays_a_legal_move():
    agent, prompts = scripted("I play KS, not AS.", None, "Move: 10H", "", "", "")
    assert agent.act(LEADING) == parse_action("10H")
    assert "KS is not in the hand" in prompts[1]
    assert "none of the legal moves" in prompts[2]
    assert agent.act(LEADING) in LEADING.legal_actions
    assert all(describe(LEADING) in prompt for prompt in prompts)
    assert (len(prompts), agent.slips) == (6, {"retries": 4, "fallbacks": 1})


def test_it_is_not_asked_about_forced_moves():
    agent, prompts = scripted()
    evaluate(agent, deals=2, hand_sizes=[1])
    assert not prompts


def test_bad_input_is_named():
    with pytest.raises(BlukeError, match="retries"):
        TextAgent(str, retries=-1)
    with pytest.raises(BlukeError, match="ask must be a function"):
        TextAgent("a model")
    with pytest.raises(AgentError, match="as a string, not int"):
        evaluate(TextAgent(len), deals=2)


def test_an_evaluation_counts_each_sides_slips_in_that_evaluation():
    def ask(prompt):
        return "?" if "You are to bid" in prompt else prompt.partition("Legal moves: ")[2][:3].strip(",")

    class Chats(TextAgent):
        def new_match(self, seat):
            return TextAgent(ask)

    for agent in [TextAgent(ask)] * 2 + [Chats(ask)]:
        result = evaluate(agent, agent, deals=10, num_players=3, hand_sizes=[2])
        assert (result.retries, result.fallbacks) == (60, 30)
        assert (result.against_retries, result.against_fallbacks) == (120, 60)


def test_the_commands_report_slips(bluke):
    game = ["--players", 2, "--deals", 3, "--hand-sizes", 3]
    evaluation = ["evaluate", "guests:mute", "--against", "random", *game]
    result = json.loads(bluke(*evaluation, "--json").out)
    assert result["retries"] == result["fallbacks"] >= 6
    assert f"Retries of guests:mute: {result['retries']}. Fallback moves: " in bluke(*evaluation).out

    tournament = ["tournament", "guests:mute", "random", *game, "--workers", 1]
    summary = json.loads(bluke(*tournament, "--json").out)
    assert summary["retries"] == summary["fallbacks"] == {"guests:mute": result["retries"], "random": 0}
    for text in (bluke(*tournament, "--html", "report.html").out, Path("report.html").read_text("utf-8")):
        assert re.findall(r"Retries of (\S+): (\d+)", text) == [("guests:mute", str(result["retries"]))]
