import csv
import json
import re
import shutil
from pathlib import Path

import pytest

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


def test_ratings_order_the_agents_and_equals_are_not_told_apart(bluke):
    agents = ["random", "heuristic", "heuristic", "guests:Seeded", "--players", 3]
    result = summary(bluke, *agents, "--workers", 1)
    assert {entry["agent"] for entry in result["ratings"][:2]} == {"heuristic #1", "heuristic #2"}
    assert sum(entry["rating"] for entry in result["ratings"]) == pytest.approx(0, abs=1e-9)
    assert result["not_told_apart"] == [["random", "guests:Seeded"], ["heuristic #1", "heuristic #2"]]
    assert (len(result["pairs"]), len(result["mixed_tables"])) == (12, 8)
    assert summary(bluke, *agents, "--workers", 2) == result


def test_with_two_agents_the_ratings_differ_by_the_margin(bluke):
    result = summary(bluke, "heuristic", "random", "--players", 2, "--records", "all.jsonl")
    best, worst = result["ratings"]
    assert best["rating"] - worst["rating"] == pytest.approx(result["pairs"][0]["margin"])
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
    assert page.count("<svg") == page.count("hsl(") == 2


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
