import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import chisquare
from torch import nn

from bluke_agents import AgentError, FunctionAgent, PolicyAgent, evaluate
from bluke_agents.arena.matches import Results, play_deal_sets
from bluke_agents.players.specs import make_player
from bluke_env import BatchEnv, BlukeError, Encoder, Field, Game, Layout, Rules
from bluke_env.encoders import make_encoder
from bluke_env.envs.tables import evaluation_seeds
from helpers import play, stacked

SHORT = {"deals": 6, "num_players": 3, "hand_sizes": [5, 1, 4], "cut": True}


class Held(Encoder):
    name = "held"
    layout = Layout(Field("cards", (54,), "the hand"))

    def encode(self, view):
        return np.bincount(view.hand, minlength=54)


class Linear:
    """Its weights are whole numbers, so that no batch size rounds differently."""

    def __init__(self, encoder="compact"):
        self.weights = np.random.default_rng(0).integers(-9, 10, (make_encoder(encoder).layout.size, 69))

    def __call__(self, observations):
        assert observations.dtype == np.float32
        return observations.reshape(len(observations), -1) @ self.weights

    def best(self, observations, masks):
        return np.where(masks, self(observations), -np.inf).argmax(1)


def figures(agent):
    return replace(evaluate(agent, "random", **SHORT), agent="", agent_version="")


@pytest.mark.parametrize("canonical", [False, True])
@pytest.mark.parametrize(
    ("encoder", "by_slot"), [("compact", False), ("planes", False), (Held(), False), ("slots", True)]
)
def test_a_policy_plays_as_it_would_on_the_batch_that_it_trained_on(encoder, by_slot, canonical):
    model = Linear(encoder)
    agent = PolicyAgent(model, encoder, canonical, by_slot=by_slot)
    options = {"seed": 0, "encoder": encoder, "hand_sizes": [6, 5], "cut": True}
    batch, plain = BatchEnv(6, canonical_suits=canonical, **options), BatchEnv(6, **options)
    step, _ = batch.reset(), plain.reset()
    for _ in range(50):
        logits = model(step.observation.astype(np.float32))
        logits = np.take_along_axis(logits, batch.action_slots(), 1) if by_slot else logits
        views = [plain.view(table) for table in range(6)]
        actions = [agent.act(view) for view in views]
        assert actions == [agent.probabilities(view).argmax() for view in views]
        assert actions == make_player(agent).act_batch(plain.concealed()).tolist()
        step, _ = batch.step(np.where(step.action_mask, logits, -np.inf).argmax(1)), plain.step(actions)
        np.testing.assert_equal(batch.records["hands"], plain.records["hands"])
        np.testing.assert_equal(batch.records["bids"], plain.records["bids"])


@pytest.mark.parametrize("canonical", [False, True])
@pytest.mark.parametrize("encoder", ["history", Held()])
def test_batching_a_function_changes_no_result(encoder, canonical):
    model, sizes = Linear(encoder), []

    def batched(observations, masks):
        sizes.append(len(masks))
        return torch.from_numpy(model.best(observations, masks))

    single = FunctionAgent(lambda seen, mask: model.best(seen[None], mask[None])[0], encoder, canonical)
    expected = figures(single)
    assert figures(FunctionAgent(batched, encoder, canonical, batched=True)) == expected
    assert figures(PolicyAgent(model, encoder, canonical)) == expected
    assert max(sizes) >= SHORT["deals"]


def test_sampling_does_not_depend_on_the_batch():
    def results(temperature, parts):
        lineup = [
            make_player(PolicyAgent(Linear(), temperature=temperature)),
            make_player("random"),
        ]
        seeds = np.array_split(evaluation_seeds(0, 9), parts)
        return Results.joined([play_deal_sets(Rules(2, [6, 7]), lineup, each) for each in seeds]).scores

    np.testing.assert_equal(results(50, 1), results(50, 9))
    np.testing.assert_equal(results(0, 1), results(0, 9))
    assert (results(50, 1) != results(0, 1)).any()


def test_it_samples_by_its_probabilities_and_a_copy_goes_on_alike():
    agent = PolicyAgent(Linear(), canonical_suits=True, temperature=30)
    view = play(stacked(["2C 9H 3S HB", "3C 4C 5C 6C"], "2H"), "bid 1, bid 1").view(0)
    legal, chances = list(view.legal_actions), agent.probabilities(view)
    assert chances[legal].sum() == pytest.approx(1)
    counts = np.bincount([agent.act(view) for _ in range(2000)], minlength=69)
    assert chisquare(counts[legal], 2000 * chances[legal]).pvalue > 1e-3
    twins = [agent, copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))]
    assert len({tuple(each.act(view) for _ in range(20)) for each in twins}) == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_a_module_acts_in_evaluation_mode_without_gradients_and_keeps_its_modes(dtype):
    layers = [nn.Linear(54, 8), nn.BatchNorm1d(8), nn.Dropout().eval(), nn.Linear(8, 69)]
    module, seen = nn.Sequential(*layers).to(dtype), set()
    layers[1].register_forward_hook(lambda part, _, out: seen.add((part.training, out.requires_grad)))
    figures(PolicyAgent(module, Held()))
    assert seen == {(False, False)}
    assert [part.training for part in module.modules()] == [True, True, True, False, True]


def test_a_subclass_is_heard_through_its_own_act():
    class Highest(FunctionAgent):
        def act(self, view):
            return view.legal_actions[-1]

    assert figures(Highest(lambda _, mask: mask.argmax())) == figures(lambda view: view.legal_actions[-1])


def filled(value, width=69):
    return PolicyAgent(lambda seen: np.full((len(seen), width), value))


def answering(answer):
    return FunctionAgent(lambda _, masks: answer(masks), batched=True)


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        (filled(0.0, 68), r"logits of shape \(\d+, 69\) for a batch of \d+, not shape \(\d+, 68\)"),
        (filled(np.nan), "NaN among its logits .hand 1"),
        (filled(-np.inf), "infinite logit"),
        (PolicyAgent(lambda seen: (seen, seen[:, 0])), "not a tuple"),
        (PolicyAgent(nn.Linear(3, 69)), "raised RuntimeError"),
        (answering(lambda masks: masks), r"actions of shape \(\d+,\)"),
        (answering(lambda masks: masks.argmax(1) * np.nan), "integer actions, not float64: .nan"),
        (answering(lambda masks: masks.argmax(1) - 69), "illegal action -15 .hand 1"),
        (answering(lambda masks: masks.fill(1) or [68] * len(masks)), r"illegal action 68 \(cut\)"),
        (FunctionAgent(lambda _, mask: 68), r"illegal action 68 \(cut\)"),
        (FunctionAgent(lambda _, mask: np.nan), "illegal action nan"),
        (FunctionAgent(lambda _, mask: mask), "illegal action array"),
    ],
)
def test_a_bad_answer_gets_one_line_that_names_the_agent(agent, words):
    game = Game(seed=0)
    uses = [lambda: evaluate(agent, deals=2), lambda: agent.act(game.view(game.to_act))]
    for use in uses:
        with pytest.raises(AgentError, match=f"^agent '{type(agent).__name__}' .*{words}.*$"):
            use()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"temperature": -1}, "temperature"),
        ({"temperature": np.nan}, "temperature"),
        ({"by_slot": True}, "by_slot needs encoder='slots'"),
        ({"policy": "ppo"}, "policy must be a function"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(BlukeError, match=words):
        PolicyAgent(**{"policy": Linear()} | options)
