import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
import tomli_w

from helpers import DATA


def run(name, points, **settings):
    """A run folder whose `rating` has these values at these numbers of choices."""
    Path(name).mkdir()
    Path(name, "config.toml").write_text(tomli_w.dumps(settings))
    rows = ({"choices": x, "seconds": x / 10, "rating": y} for x, y in points.items())
    Path(name, "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows) + '{"choi')
    return name


def table(bluke, *arguments):
    result = bluke("plot", *arguments, "--out", "plot.csv")
    assert result.status == 0, result.err
    with Path("plot.csv").open() as file:
        return list(csv.DictReader(file)), result


def column(rows, name):
    return [float(row[name]) for row in rows]


def test_seeds_are_averaged_over_the_steps_that_all_reached(bluke):
    runs = [
        run("a", {0: 0, 50: 4, 100: 10}, seed=1, width=8),
        run("wide", {0: 1, 70: 2}, seed=1, width=16),
        run("b", {0: 0, 110: 22}, seed=2, width=8, final_deals=7),
        run("c", {0: 0, 120: 36}, seed=3, width=8),
    ]
    rows, result = table(bluke, *runs, "./a/../a")
    assert [(row["group"], row["seeds"]) for row in rows] == [("width=8", "3")] * 3 + [("width=16", "1")] * 2
    assert column(rows, "choices") == [0, 50, 100, 0, 70]
    assert column(rows, "mean") == pytest.approx([0, 29 / 3, 20, 1, 2])
    assert column(rows[2:3], "high") == pytest.approx([20 + 4.30265 * 10 / 3**0.5], rel=1e-5)
    assert (rows[-1]["low"], result.err, "[-4.841, 44.84]" in result.out) == ("", "", True)
    assert column(table(bluke, "wide", "--x", "seconds")[0], "seconds") == [0, 7]


def test_a_repeated_seed_counts_once_and_a_short_run_is_named(bluke):
    runs = [
        run("a", {0: 0, 10: 2}, seed=1),
        run("b", {0: 0, 10: 4}, seed=1),
        run("c", {0: 0, 5: 3.5}, seed=2),
    ]
    rows, result = table(bluke, *runs)
    assert (rows[-1]["seeds"], rows[-1]["mean"]) == ("2", "2.5")
    assert "a and b share seed 1" in result.err
    assert "c ends well before" in result.err


def test_labels_hold_only_the_settings_that_differ(bluke):
    runs = [
        run("a", {0: 0}, clip=0.2),
        run("b", {0: 0}, algorithm="dmc", algorithm_options={"x": 1.0, "y": 1.0}),
        run("c", {0: 0}, algorithm="dmc", algorithm_options={"x": 1.0, "y": 2.0}),
        run("d", {0: 0}, clip=0.2, init="ppo"),
    ]
    assert [row["group"] for row in table(bluke, *runs)[0]] == [
        "algorithm=ppo",
        "algorithm=dmc, algorithm_options.y=1.0",
        "algorithm=dmc, algorithm_options.y=2.0",
        "algorithm=ppo, init=ppo",
    ]
    assert [row["group"] for row in table(bluke, "a", "d")[0]] == ["without init", "init=ppo"]


def test_stored_runs_are_drawn_in_every_format(bluke):
    runs = [DATA / "run-v1", DATA / "run-v2", "--y", "margin_2", "explained_variance"]
    for name, start in [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")]:
        assert "explained_variance is not logged by" in bluke("plot", *runs, "--out", name).err
        assert Path(name).read_bytes().startswith(start)
    logged = map(json.loads, (DATA / "run-v2" / "metrics.jsonl").read_text().splitlines())
    rows, _ = table(bluke, DATA / "run-v2", "--y", "entropy")
    assert column(rows, "mean") == [row["entropy"] for row in logged if "entropy" in row]


def test_a_name_stays_text(bluke):
    name = run(r"=_$\frac$<b>", {0: 0, 1: 1})
    assert table(bluke, name)[0][0]["group"] == f"'{name}"
    bluke("plot", name, "--out", "a.svg")
    assert f"{name} (1 seed)" in ElementTree.parse("a.svg").getroot().itertext()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("a --y ratng", "did you mean 'rating'"),
        ("a --out plot.txt", "the ending of --out must be one of"),
        ("a --y-range 1 1", "a lower and a higher number"),
        ("a .", ". is not the folder of a run"),
        ("a empty", "holds no logged figures"),
        ("a late", "a stops logging rating before"),
    ],
)
def test_bad_input_is_refused_in_one_line(bluke, arguments, words):
    run("a", {0: 0, 1: 1}), run("empty", {}), run("late", {5: 0}, seed=1)
    result = bluke("plot", *arguments.split())
    assert (result.status, result.err.count("\n"), words in result.err) == (1, 1, True), result.err
    assert not list(Path().glob("plot.*"))
