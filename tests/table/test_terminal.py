import re
from pathlib import Path

import pytest

from bluke_env import Game, Record, action_name, read_records, write_records
from helpers import BLUKE, play, stacked

pexpect = pytest.importorskip("pexpect")

PROMPT = r"(Cut or tap|Your bid, 1 to \d+|Your card)> "


@pytest.fixture
def terminal(tmp_path):
    started = []

    def start(*arguments):
        command = [*BLUKE[1:], "play", *arguments, "--pause", "0"]
        started.append(
            pexpect.spawn(
                BLUKE[0], command, cwd=tmp_path, encoding="utf-8", timeout=180, dimensions=(50, 120)
            )
        )
        return started[-1]

    yield start
    for each in started:
        each.close(force=True)


def shown(child):
    return re.sub(r"\x1b\[[\d;]*m", "", child.before)


def answer(child, text):
    child.sendline(text)
    child.expect([PROMPT, pexpect.EOF])
    return shown(child)


def saved(folder):
    return next(read_records(next(Path(folder).rglob("*.jsonl")))).game


def play_to_the_end(child, folder, screen):
    while not (game := saved(folder)).is_over:
        screen += answer(child, action_name(game.legal_actions[-1]).lower().removeprefix("bid "))
    return screen


def test_a_match_with_its_whole_ritual_survives_quit_and_ctrl_c(terminal, tmp_path):
    setup = ["heuristic", "random", "--seed", "3", "--hand-sizes", "3", "2", "2"]
    child = terminal(*setup)
    child.expect(PROMPT)
    screen = shown(child) + answer(child, action_name(saved(tmp_path).legal_actions[-1]))
    assert "bluke play --resume --save matches/" in answer(child, "quit")

    child = terminal("--resume")
    child.expect(PROMPT)
    child.sendintr()
    child.expect(pexpect.EOF)
    assert "Saved. To continue" in child.before
    assert "Traceback" not in child.before

    child = terminal("--resume")
    child.expect(PROMPT)
    screen = play_to_the_end(child, tmp_path, screen)
    for words in (
        "The draw:",
        "the score.",
        " the deck.",
        " up ",
        "You bid",
        "the trick.",
        "won/bid",
        " with ",
    ):
        assert words in screen

    (tmp_path / "unbroken").mkdir()
    interrupted = saved(tmp_path / "matches")
    child = terminal(*setup, "--save", "unbroken/match.jsonl")
    child.expect(PROMPT)
    play_to_the_end(child, tmp_path / "unbroken", "")
    assert saved(tmp_path / "unbroken").score_sheet == interrupted.score_sheet


def test_refusals_name_the_rule_and_hints_show_probabilities(terminal, tmp_path):
    deck = stacked(["9H 2C 3C", "10H AS LB"], "2D").decks[0]
    game = play(Game(num_players=2, hand_sizes=[3], seed=0, dealer=0, decks=[deck]), "bid 1")
    write_records(tmp_path / "match.jsonl", Record(game, ["You", "montecarlo:worlds=1"]))
    child = terminal("--resume", "--save", "match.jsonl")
    child.expect(PROMPT)
    assert "no pass and no bid of 0" in answer(child, "0")
    assert re.search(r"Hint: bid \d.*bid \d \d+%.*expects \d\.\d tricks", answer(child, "hint"), re.DOTALL)
    answer(child, "quit")

    write_records(tmp_path / "match.jsonl", Record(play(game, "bid 2, 9H"), ["You", "random"]))
    child = terminal("--resume", "--save", "match.jsonl")
    child.expect(PROMPT)
    assert "hearts were led, and a player who can must follow suit or play a Bluke: LB 10♥" in answer(
        child, "A♠"
    )
    assert "K♦ is not in the hand" in answer(child, "kd")
    assert "is not a card" in answer(child, "banana")
    assert "You play 10♥. You take the trick." in answer(child, "th")


def test_a_saved_match_is_not_overwritten_and_cannot_load_code(bluke):
    write_records("match.jsonl", Record(Game(num_players=2), ["You", "guests:Lowest"]))
    assert "already exists" in bluke("play", "random", "--save", "match.jsonl").err
    assert "which runs code" in bluke("play", "--resume", "--save", "match.jsonl").err
    assert "one opponent or 3" in bluke("play", "random", "random", "--players", 4).err
