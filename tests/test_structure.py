import ast
import json

import pytest

from helpers import ROOT, python

# Each layer may import from itself and from those before it.
LAYERS = [
    ["bluke_env.engine"],
    ["bluke_env.errors", "bluke_env.files", "bluke_env.notation", "bluke_env.rules", "bluke_env.rewards"],
    ["bluke_env.view", "bluke_env.refusals"],
    ["bluke_env.game", "bluke_env.story", "bluke_env.tables"],
    ["bluke_env.encoders", "bluke_env.render"],
    ["bluke_env.envs"],
    ["bluke_env.record"],
    ["bluke_env"],
    [
        f"bluke_agents.{name}"
        for name in ("agent", "outside", "baselines", "search", "learning", "specs", "seating")
    ],
    ["bluke_agents.arena", "bluke_agents.gym"],
    ["bluke_agents.training", "bluke_agents.table"],
    ["bluke_agents.speed"],
    ["bluke_agents.cli", "bluke_agents"],
]
LAYER_OF = {name: index for index, names in enumerate(LAYERS) for name in names}


def layer(module):
    return LAYER_OF[".".join(module.split(".")[:2])]


def test_imports_run_one_way():
    checked = 0
    for base, package in ((ROOT, "bluke_env"), (ROOT / "agents", "bluke_agents")):
        for path in (base / package).rglob("*.py"):
            module = ".".join(path.relative_to(base).with_suffix("").parts).removesuffix(".__init__")
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("bluke_"):
                    assert layer(node.module) <= layer(module), f"{module} imports {node.module}"
                    checked += 1
    assert checked > 300


def test_the_environments_and_baselines_load_no_torch():
    result = python("""
import sys, bluke_env
print("bluke_agents" in sys.modules)
import bluke_agents
bluke_agents.evaluate("heuristic", "random", deals=2)
print("torch" in sys.modules)
""")
    assert result.stdout.split() == ["False", "False"], result.stderr


def test_every_command_has_help(bluke, capsys):
    commands = [line.split()[0] for line in bluke("--help").out.splitlines()[2:]]
    assert len(commands) == 10
    for command in commands:
        with pytest.raises(SystemExit, match="0"):
            bluke(command, "--help")
        assert f"bluke {command}" in capsys.readouterr().out
    assert "did you mean 'evaluate'" in bluke("evalute").err


def test_speed_reports_each_path_with_its_peer_or_what_to_install(bluke):
    figures = json.loads(bluke("speed", "--parts", "stepping", "--seconds", 0.01, "--json").out)["figures"]
    assert len(figures) == 3
    assert all(each["value"] > 0 and (each["ratio"] or "pip install" in each["note"]) for each in figures)
