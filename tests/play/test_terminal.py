import io
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from bluke_env import Game, Record, action_name, read_records, write_records
from helpers import BLUKE, play, stacked

pexpect = pytest.importorskip("pexpect")

PROMPT = r"(Cut or tap|Your bid, 1 to \d+|Your card)> "

# Another thread takes the signal, which leaves the reader as if it had come just before the read.
BLUKE_NOT_WOKEN_BY_CTRL_C = """
import signal, threading
threading.Thread(target=threading.Event().wait, daemon=True).start()
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
import bluke_agents.cli.__main__
"""


def heed_ctrl_c():
    """Tests started as a script's background job would pass on an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.fixture
def terminal(tmp_path):
    started = []

    def start(*arguments, program=BLUKE):
        started.append(
            pexpect.spawn(
                program[0],
                [*program[1:], "play", *arguments, "--pause", "0"],
                cwd=tmp_path,
                encoding="utf-8",
                timeout=180,
                dimensions=(50, 120),
                preexec_fn=heed_ctrl_c,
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


def test_a_ctrl_c_that_does_not_wake_the_prompt_still_stops_the_match(terminal):
    child = terminal("random", program=[sys.executable, "-c", BLUKE_NOT_WOKEN_BY_CTRL_C])
    child.expect(PROMPT)
    child.sendintr()
    child.expect(pexpect.EOF, timeout=30)
    assert "Saved. To continue" in child.before


def test_lines_typed_ahead_are_all_read_and_ctrl_d_saves(terminal):
    child = terminal("random")
    child.expect(PROMPT)
    child.send("banana\nhelp\n")
    child.expect("is not a card")
    child.expect("Follow suit if you can")
    child.sendeof()
    child.expect(pexpect.EOF)
    assert "Saved. To continue" in child.before


def test_half_a_character_is_refused_and_the_match_goes_on(terminal, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8:strict")
    child = terminal("random")
    child.expect(PROMPT)
    child.setecho(False)
    os.write(child.child_fd, "A♠".encode()[:-1])  # what Backspace leaves on some terminals
    assert "is not utf-8 text" in answer(child, "")
    assert "is not a card" in answer(child, "banana")


@pytest.mark.parametrize("stdin", [None, io.StringIO("sheet\n")], ids=["closed", "piped"])
def test_the_match_is_saved_when_the_input_ends(bluke, monkeypatch, stdin):
    monkeypatch.setattr(sys, "stdin", stdin)
    assert "Saved. To continue" in bluke("play", "random").out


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
