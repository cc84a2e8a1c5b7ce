import csv
import itertools
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import guests
from bluke_agents import evaluate
from bluke_agents.arena.tournament import lineups
from bluke_env import read_records
from helpers import DATA

SHORT = ["--hand-sizes", 5, 6, "--deals", 24, "--json"]


def summary(bluke, *arguments):
    return json.loads(bluke("tournament", *arguments, *SHORT).out)


def test_lineups_meet_every_pair_both_ways_and_mix_the_tables():
    assert lineups(3, 2) == [(0, 1), (0, 2), (1, 2)]
    assert lineups(2, 4) == [(0, 1, 1, 1), (1, 0, 0, 0)]
    assert lineups(3, 3)[6:] == [(0, 1, 2), (2, 1, 0)]
    assert len(lineups(32, 4)) == 32 * 31 + 24


@pytest.mark.parametrize(("agents", "players", "tables"), [(3, 3, 8), (3, 4, 11), (4, 4, 14), (5, 3, 40)])
def test_no_table_is_a_rotation_of_another(agents, players, tables):
    found = lineups(agents, players)
    distinct = {min(each[start:] + each[:start] for start in range(players)) for each in found}
    assert len(found) == len(distinct) == tables


def test_ratings_order_the_agents_and_equals_are_not_told_apart(bluke):
    agents = ["random", "heuristic", "heuristic", "guests:Seeded", "--players", 3]
    result = summary(bluke, *agents, "--workers", 1)
    assert {entry["agent"] for entry in result["ratings"][:2]} == {"heuristic #1", "heuristic #2"}
    assert sum(entry["rating"] for entry in result["ratings"]) == pytest.approx(0, abs=1e-9)
    assert result["not_told_apart"] == [["random", "guests:Seeded"], ["heuristic #1", "heuristic #2"]]
    assert (len(result["pairs"]), len(result["mixed_tables"])) == (12, 8)
    assert [(each["nash_rating"], each["weight"]) for each in result["nash_ratings"][:2]] == [(0, 0.5)] * 2
    assert summary(bluke, *agents, "--workers", 2) == result


def test_with_two_agents_the_ratings_differ_by_the_margin(bluke):
    result = summary(bluke, "heuristic", "random", "--players", 2, "--records", "all.jsonl")
    best, worst = result["ratings"]
    assert best["rating"] - worst["rating"] == pytest.approx(result["pairs"][0]["margin"])
    losing = result["nash_ratings"][1]
    assert losing["nash_rating_ci95"] == pytest.approx(result["pairs"][1]["margin_ci95"])
    alone = evaluate("heuristic", "random", deals=24, num_players=2, hand_sizes=[5, 6])
    assert result["pairs"][0]["margin_ci95"] == pytest.approx(alone.margin_ci95)
    records = list(read_records("all.jsonl"))
    bids = [record.game.score_sheet[1].bids[record.players.index("random")] for record in records]
    assert result["bids"]["random"][1]["mean_bid"] == pytest.approx(sum(bids) / 48)


def test_two_files_of_one_name_stay_apart_and_names_stay_text(bluke):
    names = ["=1+1/weights.safetensors", "<img src=x>/weights.safetensors"]
    for name, source in zip(names, ("weights", "best"), strict=True):
        Path(name).parent.mkdir()
        shutil.copy(DATA / "run-v1" / f"{source}.safetensors", name)
    printed = bluke(
        "tournament", *names, *SHORT[:-1], "--workers", 1, "--csv", "out.csv", "--html", "out.html"
    ).out
    assert all(name in printed for name in names)
    with Path("out.csv").open() as file:
        assert [row["agent"] for row in csv.DictReader(file)] == [f"'{names[0]}", names[1]]
    page = Path("out.html").read_text()
    assert "&lt;img src=x&gt;" in page
    assert not re.search(r"<img|<script|<link|https?:", page)
    assert page.count("<svg") == page.count('<td style="background: hsl(') == 2


def test_the_report_of_a_broken_tournament_says_what_was_played(bluke, monkeypatch):
    moves = itertools.count()

    def stopped(view):
        if next(moves) == 240:
            raise KeyboardInterrupt
        return view.legal_actions[0]

    def raiser(view):
        return view.legal_actions[0] if view.phase == "bid" else 1 / 0

    monkeypatch.setattr(guests, "function", stopped)
    monkeypatch.setattr(guests, "raiser", raiser)
    agents = ["guests:raiser", "heuristic", "random", "guests:function", "--players", 2, "--workers", 1]
    flags = ["--hand-sizes", 4, "--set-penalty", "shortfall", "--csv", "csv", "--html", "html"]
    printed = bluke("tournament", *agents, *flags, "--deals", 40).out
    assert re.search(r"guests:raiser +unrated +unrated", printed)
    page = Path("html").read_text("utf-8")
    assert page.count("raised") == page.count("interrupted") == 1
    assert "each played 10 to 16 deal sets" in page
    assert "guests:raiser and heuristic were not tested against each other" in page
    assert not re.search(r'class="place">\d+</span> guests:<wbr>raiser', page)
    assert re.findall("<code>(.*?)</code>", page)[1:3] == ["hand_sizes=4", "set_penalty=shortfall"]
    with Path("csv").open() as file:
        rated = {row["agent"]: row["nash_rating"] for row in csv.DictReader(file)}
    assert (rated["heuristic"], "guests:raiser" in rated) == ("0.0", False)


@pytest.mark.parametrize("workers", [1, 2])
def test_an_agents_error_is_named_and_the_other_results_are_kept(bluke, workers):
    result = bluke(
        "tournament", "guests:cheat", "heuristic", "random", "--players", 2, "--workers", workers, *SHORT
    )
    assert result.status == 1
    assert "agent 'guests:cheat' chose the illegal action 68 (cut) (hand 1, seat" in result.err
    assert [entry["agent"] for entry in json.loads(result.out)["ratings"]] == ["heuristic", "random"]


def test_a_worker_that_dies_ends_the_tournament_with_a_message(bluke):
    assert (
        "a worker process died" in bluke("tournament", "guests:crasher", "random", "--workers", 2, *SHORT).err
    )


def test_bad_arguments_are_refused_before_any_play(bluke):
    assert "number of agents" in bluke("tournament", "random").err
    assert "unknown agent 'nobody'" in bluke("tournament", "random", "nobody").err
    assert "cannot write" in bluke("tournament", "guests:raiser", "random", "--html", "nowhere/x.html").err


def test_ctrl_c_leaves_every_table_its_share_and_no_verdict_on_an_untested_pair(bluke, monkeypatch):
    def stopping_at(last):
        moves = itertools.count()

        def function(view):
            if next(moves) == last:
                raise KeyboardInterrupt
            return view.legal_actions[0]

        monkeypatch.setattr(guests, "function", function)
        return bluke(
            "tournament",
            "heuristic",
            "random",
            "guests:function",
            "--players",
            3,
            "--workers",
            1,
            *SHORT[:3],
            "--json",
        )

    late = stopping_at(3000)
    result = json.loads(late.out)
    assert (late.status, len(result["pairs"]), len(result["mixed_tables"]), result["not_tested"]) == (
        130,
        6,
        2,
        [],
    )
    early = json.loads(stopping_at(0).out)
    assert early["not_tested"] == [["heuristic", "guests:function"], ["random", "guests:function"]]
    assert not [pair for pair in early["not_told_apart"] if "guests:function" in pair]


def test_a_script_needs_no_main_guard_for_workers(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import bluke_agents as b\nprint(len(b.tournament(['random'] * 2, deals=30, workers=2)['pairs']))"
    )
    assert subprocess.run([sys.executable, script], capture_output=True, text=True).stdout == "2\n"
