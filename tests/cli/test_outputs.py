"""No output destroys other work."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pexpect
import pytest

import guests
from bluke_agents import evaluate, interrupts
from bluke_agents.arena import benchmark as suites
from bluke_agents.outputs import RUN_FILES
from bluke_env import BlukeError, Game, Rules, read_records, write_records
from helpers import BLUKE, DATA, random_game

SHORT = ["--players", 2, "--hand-sizes", 4, "--workers", 1]
PAIR = ["tournament", "random", "guests:function", *SHORT, "--deals", 40]
COMMANDS = {
    "records.jsonl": ["evaluate", "guests:function", *SHORT, "--deals", 40, "--records"],
    "both.jsonl": [*PAIR, "--records"],
    "pairs.csv": [*PAIR, "--csv"],
    "report.html": [*PAIR, "--html"],
    "result.json": ["benchmark", "guests:function", "--suite", "v0", "--out"],
}
PLOTS = {f"plot.{ending}": ["plot", DATA / "run-v2", "--out"] for ending in ("png", "svg", "pdf", "csv")}


@pytest.fixture(autouse=True)
def short_suite(monkeypatch):
    task = suites.Task("short", Rules(2, [4]), 10, "random", 0)
    monkeypatch.setitem(suites.SUITES, "bluke-suite-v0", (task,) * 4)


@pytest.fixture(autouse=True)
def not_under_nohup():
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, before)


def at_move(monkeypatch, number, event):
    moves = iter(range(1, 10**9))

    def function(view):
        if next(moves) == number:
            event()
        return view.legal_actions[0]

    monkeypatch.setattr(guests, "function", function)


def visible_and_hidden():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize("name", COMMANDS | PLOTS)
def test_an_output_replaces_only_an_empty_file_or_its_own_kind(bluke, name):
    command = [*(COMMANDS | PLOTS)[name], name]
    other_kind = DATA / ("benchmark-v1.json" if name != "result.json" else "record-v1.jsonl")
    for content in (b"import torch\n", other_kind.read_bytes(), (DATA / "run-v1/checkpoint.pt").read_bytes()):
        Path(name).write_bytes(content)
        result = bluke(*command)
        assert (result.status, result.out, "it exists, and is not a" in result.err) == (1, "", True)
        assert Path(name).read_bytes() == content
    Path(name).write_text("")
    assert [bluke(*command).status for _ in range(2)] == [0, 0]
    assert visible_and_hidden() == [name]


def test_python_too_replaces_only_records_however_they_were_saved(tmp_path):
    path, game = tmp_path / "mine", Game(Rules(2, [1]), seed=0)
    path.write_text("import torch")
    with pytest.raises(BlukeError, match="is not a record"):
        write_records(path, game)
    path.write_text("\r\n" + (DATA / "record-v1.jsonl").read_text().upper(), encoding="utf-16")
    write_records(path, game)
    assert len(list(read_records(path))) == 1


def test_no_output_takes_a_runs_file_even_an_empty_or_absent_one(bluke):
    shutil.copytree(DATA / "run-v2", "run")
    Path("run/tensorboard").mkdir()
    Path("run/metrics.jsonl").write_text("")
    Path("run/evaluation.json").unlink()
    for name in [*RUN_FILES.values(), "tensorboard/events"]:
        for flag in ("--records", "--out"):
            assert bluke("evaluate", "random", *SHORT, "--deals", 2, flag, f"run/{name}").status == 1
    assert "belongs to a training run" in bluke("plot", DATA / "run-v2", "--out", "run/curve.png").err
    assert bluke("evaluate", "random", *SHORT, "--deals", 2, "--records", "run/games.jsonl").status == 0


@pytest.mark.parametrize("name", COMMANDS)
def test_a_second_writer_is_refused_while_the_first_is_at_work(bluke, monkeypatch, name):
    second = []

    def write_too():
        with ThreadPoolExecutor(1) as other:
            second.append(other.submit(evaluate, "random", deals=2, records=name).exception())

    at_move(monkeypatch, 1, write_too)
    assert bluke(*COMMANDS[name], name).status == 0
    assert "another process is writing it" in str(second[0])


@pytest.mark.parametrize("name", COMMANDS)
def test_an_unfinished_result_goes_beside_a_finished_one(bluke, monkeypatch, name):
    bluke(*COMMANDS[name], name)
    finished = Path(name).read_bytes()
    at_move(monkeypatch, 250, lambda: signal.raise_signal(signal.SIGHUP))
    result, aside = bluke(*COMMANDS[name], name), name.replace(".", ".unfinished.")
    assert (result.status, aside in result.err) == (130, True)
    assert Path(name).read_bytes() == finished
    assert Path(aside).read_bytes() not in (b"", finished)
    assert visible_and_hidden() == sorted([name, aside])


def test_the_next_run_clears_what_a_kill_left(bluke):
    write_records("games", random_game(Rules(2, [2]), 0))
    Path(".data.partial").mkdir()
    for name in (".data.partial/seat.npy", ".data.lock", ".games.partial", ".games.lock"):
        Path(name).write_text("")
    assert bluke("dataset", "games", "--out", "data").status == 0
    assert bluke("evaluate", "guests:raiser", "--records", "games").status == 1
    assert visible_and_hidden() == ["data", "games"]


def test_a_hang_up_is_ignored_under_nohup():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with interrupts.sigterm_as_ctrl_c():
        assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN


def test_closing_the_terminal_saves_the_finished_deal_sets(tmp_path):
    command = [*BLUKE[1:], "tournament", "random", "heuristic", "--workers", "1", "--deals", "20000"]
    program = pexpect.spawn(BLUKE[0], [*command, "--records", "games", "--csv", "pairs"], cwd=tmp_path)
    while not (tmp_path / ".games.partial").exists():
        assert program.expect([pexpect.TIMEOUT, pexpect.EOF], timeout=0.1) == 0
    os.dup2(os.open(os.devnull, os.O_RDONLY), program.child_fd)  # which closes the terminal's other end
    assert program.wait() == 130
    assert next(read_records(tmp_path / "games")).game.is_over
    assert (tmp_path / "pairs").read_text().startswith("agent,against")
