import json
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bluke_env
from bluke_env import BlukeError, Record, Rules, read_records, write_records
from bluke_env.record.arrays import write_dataset
from helpers import DATA, EVERY_VARIANT, play, random_game, stacked
from properties import any_game, seeded

SAMPLE = DATA / "record-v1.jsonl"


def reread(tmp_path, text, encoding="utf-8"):
    (tmp_path / "edited.jsonl").write_bytes(text.encode(encoding))
    return list(read_records(tmp_path / "edited.jsonl"))


def test_every_variant_replays_to_the_same_match_even_when_unfinished(tmp_path):
    games = [random_game(rules, 2**64 - 1, moves) for rules in EVERY_VARIANT for moves in (None, 0, 1, 11)]
    write_records(tmp_path / "all.jsonl", games)
    for game, record in zip(games, read_records(tmp_path / "all.jsonl"), strict=True):
        assert record.game.actions == game.actions
        for each in (game, record.game):
            while not each.is_over:
                each.apply(each.legal_actions[-1])
        assert record.game.score_sheet == game.score_sheet


@settings(seeded, max_examples=50)
@given(game=any_game(), names=st.lists(st.text(st.characters(), max_size=8), min_size=4, max_size=4))
def test_any_match_and_any_names_round_trip(tmp_path_factory, game, names):
    path, seats = tmp_path_factory.getbasetemp() / "any.jsonl", range(game.rules.num_players)
    write_records(path, Record(game, names[: len(seats)]))
    (record,) = read_records(path)
    assert record.players == tuple(names[: len(seats)])
    assert (record.game.actions, record.game.score_sheet) == (game.actions, game.score_sheet)
    assert list(map(record.game.view, seats)) == list(map(game.view, seats))


def test_scripted_resampled_and_batch_matches_replay(tmp_path):
    resampled = random_game(Rules(3, [4, 5], cut=True), 1, moves=22).resample(0, seed=3)
    batch = bluke_env.BatchEnv(2, 0, keep_games=True, num_players=2, hand_sizes=[2], canonical_suits=True)
    batch.reset()
    points = sum(batch.step(batch.random_actions()).rewards for _ in range(6))
    games = [play(stacked(["AS", "LB"], "2C"), "bid 1, bid 1, AS, LB"), resampled, *batch.finished_games()]
    write_records(tmp_path / "all.jsonl", games)
    records = list(read_records(tmp_path / "all.jsonl"))
    assert [record.game.score_sheet for record in records] == [game.score_sheet for game in games]
    assert [list(record.game.scores) for record in records[2:]] == points.tolist()


def test_a_version_1_record_opens_and_is_written_the_same(tmp_path):
    (record,) = read_records(SAMPLE)
    assert record.players == ("Ann", "heuristic")
    assert list(record.game.scores) == json.loads(SAMPLE.read_text().splitlines()[-1])["totals"]
    write_records(tmp_path / "again.jsonl", record)
    assert (tmp_path / "again.jsonl").read_text() == SAMPLE.read_text()


@pytest.mark.parametrize(
    ("change", "encoding"),
    [
        (str.lower, "utf-8"),
        (lambda text: re.sub(r'(?<=": )(\d+)', r"\1.0", text), "utf-8"),
        (lambda text: re.sub(r"\b10([CDHS])", r"T\1", text), "utf-8"),
        (
            lambda text: re.sub(r"(?<=[0-9JQKA])[CDHS]\b", lambda m: "♣♦♥♠"["CDHS".index(m[0])], text),
            "utf-8-sig",
        ),
        (lambda text: "\n" + text.replace("\n", "\r\n\r\n").strip(), "utf-16"),
    ],
)
def test_files_as_people_save_them(tmp_path, change, encoding):
    assert change(SAMPLE.read_text()) != SAMPLE.read_text()
    (record,) = reread(tmp_path, change(SAMPLE.read_text()), encoding)
    assert record.game.score_sheet == next(read_records(SAMPLE)).game.score_sheet


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"version": 1', '"version": 2', "line 1: the record is version 2, newer"),
        ('"cut": true', '"cut": 1', "line 1: cut must be True or False"),
        ('"10H 2C"', '"10H 10H"', "line 2: 10H appears twice"),
        ('"10H 2C"', '"10H"', "line 2: hand 1 must deal 2 cards"),
        (
            '"seat": 0, "bid": 1',
            '"seat": 0, "bid": 3',
            "line 4: illegal move bid 3 by seat 0: everyone bids from 1",
        ),
        ('"seat": 0, "bid": 1', '"seat": 1, "bid": 1', "line 4: illegal move: it is the turn of seat 0"),
        ('"play": "AH"', '"play": "KS"', "line 7: illegal move KS by seat 1: hearts were led"),
        ('"play": "AH"', '"play": "QD"', "line 7: illegal move QD by seat 1: Q♦ is not in the hand"),
        ('"play": "AH"', '"play": "XX"', "line 7: 'XX' is not a card"),
        ('"play": "AH"', '"play": "AH", "Play": "AH"', "line 7: a key is repeated"),
        ('{"seat": 1, "play": "AH"}', "[1]", "line 7: each line must be a JSON object"),
        ('{"seat": 1, "play": "AH"}', "x" * 70_000, "line 7: a line may have at most"),
        ('"totals": [-10, 20]', '"totals": [10, 20]', r"line 10: the record gives totals \[10, 20\]"),
    ],
    ids=lambda value: value[:30],
)
def test_faults_are_refused_by_line_and_cause(tmp_path, old, new, words):
    assert old in SAMPLE.read_text()
    with pytest.raises(BlukeError, match=f"edited.jsonl, {words}"):
        reread(tmp_path, SAMPLE.read_text().replace(old, new, 1))


def test_a_record_cut_short_anywhere_is_refused(tmp_path):
    text = SAMPLE.read_text()
    for length in range(1, len(text) - 1):
        with pytest.raises(BlukeError, match=r"line \d+: the record is cut short"):
            reread(tmp_path, text[:length])
    with pytest.raises(BlukeError, match="empty"):
        reread(tmp_path, "\n")


def test_replay_prints_the_match_and_keeps_names_from_steering_the_terminal(bluke):
    write_records("match.jsonl", Record(next(read_records(SAMPLE)).game, ["\x1b[2JAnn", "[bold]"]))
    printed = bluke("replay", "match.jsonl").out
    assert "1. ?[2JAnn 10♥, [bold] A♥; to [bold]" in printed
    assert re.search(r"1 +2 +3♦ +0/1 +-10 +-10 +2/2 +\+20 +20", printed)


def test_a_dataset_holds_what_the_environment_showed(bluke):
    games = [random_game(Rules(players, [3, 2]), seed=players) for players in (2, 4)]
    write_records("two.jsonl", games)
    assert "42 moves of 2 matches" in bluke("dataset", "two.jsonl", "--out", "data").out
    data = {
        name: np.load(f"data/{name}.npy")
        for name in ("observation", "action_mask", "action", "seat", "return")
    }
    row = 0
    for game in games:
        env = bluke_env.env(**vars(game.rules))
        env.reset(seed=game.seed)
        for action in game.actions:
            seat, seen = env.game.to_act, env.last()[0]
            expected = [*seen.values(), action, seat, game.scores[seat] - env.game.scores[seat]]
            np.testing.assert_equal([array[row] for array in data.values()], expected)
            env.step(action)
            row += 1
    assert "already exists" in bluke("dataset", "two.jsonl", "--out", "data").err


def test_a_dataset_streams_and_a_fault_leaves_nothing(tmp_path):
    def peak(matches):
        write_records(tmp_path / "many.jsonl", [random_game(Rules(4, [13]), 0)] * matches)
        tracemalloc.start()
        write_dataset(read_records(tmp_path / "many.jsonl"), tmp_path / f"data{matches}")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(80) < peak(10) + 1_000_000  # the 70 more matches make 2.8 MB of arrays
    (tmp_path / "many.jsonl").write_text(SAMPLE.read_text() + "{")
    with pytest.raises(BlukeError, match="cut short"):
        write_dataset(read_records(tmp_path / "many.jsonl"), tmp_path / "broken")
    assert not [path for path in tmp_path.iterdir() if "broken" in path.name or "partial" in path.name]


def test_a_dataset_says_who_made_each_move(bluke):
    game = random_game(Rules(2, [2]), 0)
    write_records("games", [Record(game, ["Ann", "Bo"]), Record(game, ["Bo", "Cy"])])
    bluke("dataset", "games", "--out", "data")
    players, seats, matches = (np.load(f"data/{name}.npy") for name in ("player", "seat", "match"))
    assert json.loads(Path("data/dataset.json").read_text())["players"] == ["Ann", "Bo", "Cy"]
    assert players.tolist() == (seats + matches).tolist()
