"""Whatever is typed is accepted, or refused in one printable line."""

import tomli_w
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bluke_agents import Agent, make_agent
from bluke_agents.players.specs import BUILT_IN, loads_code
from bluke_agents.training.runs.config import TrainConfig
from bluke_agents.training.runs.config_file import config_toml, read_settings, resolve
from bluke_env import BlukeError
from helpers import DATA

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)

NUMBERS = st.sampled_from(["9" * 5000, "0x" + "f" * 5000, "1e999", "1e308", "nan", "-0.0", "2", "0.5"])
WORDS = st.text(max_size=8) | NUMBERS | st.sampled_from(["~", "~nobody-here", "\0", "\ud800", ".", "margin"])
NAMES = st.sampled_from([*BUILT_IN, str(DATA / "run-v1"), str(DATA / "run-v1" / "config.toml")]) | WORDS
KEYS = st.sampled_from(["worlds", "iterations", "temperature", "goal", "weights", "seed"]) | WORDS
SPECS = st.builds(
    lambda name, pairs: f"{name}:{','.join(map('='.join, pairs))}" if pairs else name,
    NAMES,
    st.lists(st.tuples(KEYS, WORDS), max_size=2),
)

VALUES = st.recursive(
    st.integers(-1, 20) | st.integers() | st.floats() | st.booleans() | st.text(max_size=8) | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=4,
)
FIELDS = st.sampled_from([*TrainConfig.model_fields, "format_version"])
CONFIGS = (
    st.dictionaries(FIELDS | st.text(max_size=8), VALUES, max_size=2).map(tomli_w.dumps)
    | st.builds(str.format, st.sampled_from(["{} = {}", "{} = [{}]", "{}.a = {}"]), FIELDS, NUMBERS)
).map(str.encode) | st.binary(max_size=30)


@seeded
@given(SPECS.filter(lambda spec: not loads_code(spec)))
@example("ppo:weights=" + "9" * 5000)
@example("ppo:weights=\0")
def test_any_spec(spec):
    refusal = ""
    try:
        assert isinstance(make_agent(spec), Agent)
    except BlukeError as error:
        refusal = str(error)
    assert refusal.isprintable()


@seeded
@given(CONFIGS)
@example(b"seed = " + b"9" * 5000)
@example(b"snapshot_every = 0x" + b"f" * 5000)
@example(b"players = [0x" + b"f" * 5000 + b"]")
@example(b"seed" + b".a" * 2000 + b" = 1")
@example(b"players = " + b"[" * 400 + b"]" * 400)
def test_any_config(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.toml"
    path.write_bytes(content)
    try:
        config = resolve(str(path), read_settings(str(path)))
    except BlukeError as error:
        refusal = str(error)
    else:
        path.write_text(config_toml(config), encoding="utf-8")
        assert resolve("", read_settings(str(path))) == config
        return
    assert refusal.startswith(str(path))
    assert refusal.isprintable()
    assert len(refusal) < 2000
