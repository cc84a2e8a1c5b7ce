import ast
import json
import re

import pytest

import bluke_env
from bluke_env import kernel, telling
from helpers import ROOT, python

# Each layer may import from itself and from those before it.
LAYERS = [
    ["bluke_env.engine"],
    ["bluke_env.errors", "bluke_env.files", "bluke_env.notation", "bluke_env.rules", "bluke_env.rewards"],
    ["bluke_env.view", "bluke_env.refusals", "bluke_env.spellings"],
    ["bluke_env.game", "bluke_env.story", "bluke_env.tables", "bluke_env.stepping"],
    ["bluke_env.encoders", "bluke_env.render"],
    ["bluke_env.envs"],
    ["bluke_env.record"],
    ["bluke_env", "bluke_env.kernel", "bluke_env.telling"],
    ["bluke_agents.tensors", "bluke_agents.replies", "bluke_agents.versions"],
    ["bluke_agents.interrupts", "bluke_agents.notices"],
    [
        f"bluke_agents.{name}"
        for name in ("agent", "user_code", "outside", "baselines", "search", "learning", "specs", "seating")
    ],
    ["bluke_agents.text_agent"],
    ["bluke_agents.arena", "bluke_agents.gym"],
    ["bluke_agents.training", "bluke_agents.play"],
    ["bluke_agents.speed"],
    ["bluke_agents.cli", "bluke_agents"],
]
LAYER_OF = {name: index for index, names in enumerate(LAYERS) for name in names}


def layer(module):
    return LAYER_OF[".".join(module.split(".")[:2])]


def imports_of(package):
    """Each (importer, module, name) by which a package imports from this project."""
    base = ROOT if package == "bluke_env" else ROOT / "agents"
    found = []
    for path in (base / package).rglob("*.py"):
        importer = ".".join(path.relative_to(base).with_suffix("").parts).removesuffix(".__init__")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("bluke_"):
                found += [(importer, node.module, each.name) for each in node.names]
            elif isinstance(node, ast.Import):
                found += [(importer, each.name, "") for each in node.names if each.name.startswith("bluke_")]
    assert len(found) > 300
    return found


@pytest.mark.parametrize("package", ["bluke_env", "bluke_agents"])
def test_imports_run_one_way(package):
    for importer, module, _ in imports_of(package):
        assert layer(module) <= layer(importer), f"{importer} imports {module}"


def test_the_agents_reach_the_environment_only_through_its_declared_names():
    declared = {each.__name__: each.__all__ for each in (bluke_env, kernel, telling)}
    taken = {(module, name) for _, module, name in imports_of("bluke_agents")}
    for module, name in taken:
        if module.startswith("bluke_env") and module not in ("bluke_env.errors", "bluke_env.files"):
            assert name in declared.get(module, ()) or (module, name) == ("bluke_env", ""), (module, name)
    unused = {(each.__name__, name) for each in (kernel, telling) for name in each.__all__} - taken
    assert not unused


def test_the_agents_touch_no_private_member_of_another_object():
    own_names = set()
    foreign = set()
    for path in (ROOT / "agents").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.FunctionDef):
                own_names.add(node.name)
            elif isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
                (own_names if isinstance(node.ctx, ast.Store) else foreign).add(node.attr)
    sources = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "bluke_env").rglob("*.py"))
    assert not {name for name in foreign - own_names if re.search(rf"\.{name}\b", sources)}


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
    assert len(commands) == 11
    for command in commands:
        with pytest.raises(SystemExit, match="0"):
            bluke(command, "--help")
        assert f"bluke {command}" in capsys.readouterr().out
    assert "did you mean 'evaluate'" in bluke("evalute").err


def test_speed_reports_each_path_with_its_peer_or_what_to_install(bluke):
    figures = json.loads(bluke("speed", "--parts", "stepping", "--seconds", 0.01, "--json").out)["figures"]
    assert len(figures) == 4
    assert all(each["value"] > 0 and (each["ratio"] or "pip install" in each["note"]) for each in figures)
