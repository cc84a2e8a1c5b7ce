"""A user's network, encoder and algorithm get all that ours do."""

import copy
import json
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

import guests
from bluke_agents import Algorithm, PolicyAgent, evaluate, make_agent, train
from bluke_agents.players.specs import loads_code
from bluke_env import BlukeError
from bluke_env.encoders import BUILT_IN_ENCODERS
from helpers import BLUKE
from own_parts import Awkward, Cards, QLearning, mlp
from training_runs import WITH_OWN_PARTS, metrics, same_weights, without_clock

pytestmark = pytest.mark.usefixtures("bluke")

SHORT = {"hand_sizes": (3, 2, 4)}
OWN_ALGORITHM = ["--algorithm", "own_parts:QLearning"]
LEAGUE = {"opponents": {"self": 1, "past": 1, "random": 1}, "snapshot_every": 1}


def margin(agent, **options):
    return evaluate(agent, deals=20, **SHORT | options).margin


@pytest.mark.parametrize("network", [None, mlp])
@pytest.mark.parametrize("encoder", BUILT_IN_ENCODERS)
def test_any_body_trains_on_any_encoder_and_loads_as_it_played(network, encoder):
    run = train("smoke", "run", network=network, encoder=encoder, **SHORT)
    assert (run.folder, [row["update"] for row in run.metrics]) == (Path("run"), [0, 1, 2, 3, 4])
    assert -1 < run.metrics[-1]["explained_variance"] < 1
    assert margin(run.agent) == margin(make_agent("run", network=network))
    assert margin(run.agent) == margin(pickle.loads(pickle.dumps(copy.deepcopy(run.agent))))


@pytest.mark.parametrize(
    "parts",
    [{"network": "own_parts:Awkward", "encoder": "own_parts:Cards"}, {"algorithm": "own_parts:QLearning"}],
)
def test_four_updates_equal_two_and_two_more_in_a_new_process(parts):
    settings = SHORT | LEAGUE | parts | {"threads": 2, "tables": 300}
    before = torch.get_rng_state(), torch.get_num_threads()
    whole = train("smoke", "whole", **settings)
    half = train("smoke", "halves", on_update=lambda row: row["update"] == 2, **settings)
    assert torch.equal(before[0], torch.get_rng_state())
    assert (torch.get_num_threads(), half.metrics[-1]["update"]) == (before[1], 2)
    flags = [f"--{key}={value}" for key, value in parts.items()]
    subprocess.run([*BLUKE, "train", "--resume", "--out", "halves", *flags], check=True, env=WITH_OWN_PARTS)
    assert same_weights("whole", "halves")
    assert without_clock(whole.metrics) == without_clock(metrics("halves"))


def test_buffers_are_seeded_and_saved_and_dropout_is_off_in_play():
    first, other = (train("smoke", network=Awkward, seed=seed, **SHORT) for seed in (5, 6))
    body, loaded = first.agent.network.body, make_agent(first.folder, network=Awkward)
    assert not torch.equal(body.noise, other.agent.network.body.noise)
    assert torch.equal(body.noise, loaded.network.body.noise)
    assert body.layers[2].num_batches_tracked == 4 * 2
    assert margin(first.agent) == margin(first.agent) == margin(loaded)


def test_an_off_policy_learner_from_outside_learns():
    game = {"hand_sizes": [8]}
    run = train(
        "smoke",
        algorithm=QLearning,
        players=[2],
        tables=512,
        minibatches=6,
        updates=50,
        rating_deals=1000,
        **game,
    )
    ratings = [row["rating"] for row in run.metrics if "rating" in row]
    assert ratings[-1] > ratings[0] + 4
    assert "learning_rate = 0.01" in (run.folder / "config.toml").read_text()


def test_the_command_line_and_specs_name_a_users_parts(bluke):
    flags = [
        "--network",
        "own_parts:mlp",
        "--encoder",
        "own_parts:Cards",
        "--hand-sizes",
        3,
        "--config",
        "smoke",
    ]
    assert bluke("train", *flags, "--out", "run").status == 0
    assert bluke("train", *flags, "--init", "run", "--reward", "win", "--out", "next").status == 0
    assert bluke("train", *flags[:4], "--config", "run/config.toml", "--out", "again").status == 0
    assert same_weights("run", "again")
    spec = "run:network=own_parts:mlp,encoder=own_parts:Cards"
    scored = json.loads(bluke("evaluate", spec, "--deals", 20, "--hand-sizes", 3, 2, 4, "--json").out)
    assert scored["margin"] == margin(make_agent("run", network=mlp, encoder=Cards()))
    assert loads_code(spec)
    assert loads_code("ppo:weights=run, Network=own_parts:mlp")


def test_no_file_causes_an_import(bluke):
    train("smoke", "run", network=mlp, algorithm=QLearning, **SHORT)
    Path("trap.py").write_text("raise SystemExit('imported')")
    for key in ("network", "encoder", "algorithm"):
        Path("mine.toml").write_text(f'{key} = "trap:thing"')
        assert f"pass {key}=" in bluke("train", "--config", "mine.toml").err
    assert "needs the network 'own_parts:mlp': pass network=" in bluke("evaluate", "run").err
    assert "pass network=" in bluke("train", "--init", "run").err
    assert "--network MODULE:ATTRIBUTE" in bluke("train", "--resume", "--out", "run", *OWN_ALGORITHM).err
    assert "pass algorithm=" in bluke("train", "--resume", "--out", "run", "--network", "own_parts:mlp").err
    assert "trap" not in sys.modules
    assert not Path("runs").exists()
    with pytest.raises(BlukeError, match="does not fit the network"):
        make_agent("run", network=Awkward)


def test_agent_objects_join_the_league_and_are_asked_for_on_resume():
    rivals = {
        "opponents": {guests.Lowest(): 1, PolicyAgent(nn.Linear(643, 69)): 1},
        "rating_opponent": guests.Lowest,
    }
    train("smoke", "run", updates=2, **rivals, **SHORT)
    with pytest.raises(BlukeError, match="needs the agent object <Lowest"):
        train(out="run", resume=True, updates=3)
    assert train(out="run", resume=True, updates=3, **rivals).metrics[-1]["update"] == 3


def test_ctrl_c_saves_and_reaches_the_caller():
    with pytest.raises(KeyboardInterrupt):
        train(
            "smoke",
            "run",
            on_update=lambda row: row["update"] == 2 and signal.raise_signal(signal.SIGINT),
            **SHORT,
        )
    assert [row["update"] for row in train(out="run", resume=True).metrics] == [0, 1, 2, 3, 4]


class Lambda(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


class Renamed(Cards):
    name = "compact"


class Idle(Algorithm):
    pass


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (
            {"network": lambda shape: nn.Identity(), "encoder": "planes"},
            r"shape \[1, any width\], bare or in a BodyOutput, but it returned",
        ),
        ({"network": lambda shape: Lambda(lambda x: (x, x))}, "but it returned tuple"),
        ({"network": lambda shape: Lambda(lambda x: x[:, 0])}, r"of shape \[1\]"),
        ({"network": lambda shape: Lambda(lambda x: x[:, : len(x)])}, "a fixed number of features"),
        ({"network": lambda shape: Lambda(lambda x: x * torch.nan)}, "returns NaN"),
        ({"network": lambda shape: nn.Linear(7, 7)}, "fails on observations of shape"),
        ({"network": lambda shape: 3}, "must return a torch.nn.Module, not int"),
        ({"network": lambda: None}, "cannot make network"),
        ({"network": "mlp"}, "MODULE:ATTRIBUTE"),
        ({"network": mlp, "width": 8}, "leave out width"),
        ({"network": mlp, "init": "ppo"}, "holds the built-in network"),
        ({"encoder": "compact", "init": "ppo"}, "its encoder is 'slots', not 'compact'"),
        ({"encoder": "compakt"}, "did you mean 'compact'"),
        ({"encoder": Renamed}, "needs a name of its own"),
        ({"algorithm": "pppo"}, "did you mean 'ppo'"),
        ({"algorithm": dict}, "subclass of bluke_agents.Algorithm"),
        ({"algorithm": Idle}, "needs a method update"),
        ({"algorithm": QLearning, "clip": 0.1}, "leave out clip, since the algorithm .* would ignore it"),
        ({"algorithm": QLearning, "algorithm_options": {"epsilom": 1}}, "did you mean 'epsilon'"),
        ({"learning_rat": 1}, "did you mean 'learning_rate'"),
        ({"on_update": 3}, "on_update must be a function"),
    ],
)
def test_bad_parts_are_named_before_any_folder_is_made(settings, words):
    with pytest.raises(BlukeError, match=words):
        train("smoke", **settings)
    assert not list(Path().iterdir())


def test_expert_searches_with_a_users_network_beats_it_and_says_how_to_name_it():
    game = {"num_players": 2, "hand_sizes": [5]}
    train("smoke", "run", network=mlp, encoder="compact", hand_sizes=[5])
    with pytest.raises(BlukeError, match="expert:weights=FOLDER,network=MODULE:ATTRIBUTE"):
        make_agent("expert:weights=run")
    spec = "expert:weights=run,network=own_parts:mlp"
    result = evaluate(spec, "run:network=own_parts:mlp", deals=60, **game)
    assert result.margin_ci95[0] > 0
    assert evaluate(spec, "run:network=own_parts:mlp", deals=3, **game).margins == result.margins[:3]
