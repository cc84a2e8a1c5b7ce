import dataclasses
import hashlib
import json
from pathlib import Path

from bluke_agents.arena.benchmark import OPPONENT, SEED, SUITE, TASKS
from bluke_agents.arena.evaluation import duel
from bluke_agents.learning.weights import weights_file


def suite_digest():
    digest = hashlib.sha256()
    for task in TASKS:
        (results,) = duel("heuristic", OPPONENT, task.rules, 2, SEED, log=True)
        digest.update(
            repr((task.name, task.deals, [(log.seed, log.actions) for log in results.logs])).encode()
        )
    return digest.hexdigest()[:16]


def test_the_suites_deals_and_its_opponents_play_are_pinned():
    assert (SUITE, suite_digest()) == ("bluke-suite-v0", "f1307e532f70c18d")


def test_the_result_holds_every_task_and_what_it_takes_to_repeat_it(bluke, monkeypatch):
    monkeypatch.setattr(
        "bluke_agents.cli.benchmark.TASKS", [dataclasses.replace(task, deals=2) for task in TASKS]
    )
    assert "match-4p" in bluke("benchmark", "ppo", "--out", "result.json").out
    result = json.loads(Path("result.json").read_text())
    assert (result["suite"], result["complete"], len(result["tasks"])) == (SUITE, True, 9)
    assert result["weights_sha256"] == hashlib.sha256(weights_file("ppo").read_bytes()).hexdigest()
    assert {"bluke", "rules", "torch", "numba"} <= set(result["versions"])

    assert bluke("benchmark", "guests:Tiring", "--out", "partial.json").status == 1
    partial = json.loads(Path("partial.json").read_text())
    assert (partial["complete"], len(partial["tasks"])) == (False, 2)
