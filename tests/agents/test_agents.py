from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from bluke_agents import FunctionAgent, evaluate, make_agent
from bluke_agents.players.specs import make_player
from bluke_env import BlukeError, Game, Rules, parse_action
from bluke_env.engine.batch import apply_actions
from bluke_env.envs.tables import Tables, batch_seeds, concealed
from bluke_env.game import tables_of
from helpers import EVERY_VARIANT, play, positions, stacked

CHEAP = [
    "random",
    "heuristic",
    "heuristic:leads=low,blukes=early",
    "montecarlo:worlds=8",
    "ismcts:iterations=80",
    "ppo",
    "ppo:temperature=1",
    "expert:worlds=4",
]


@pytest.mark.parametrize("spec", CHEAP)
def test_choices_are_legal_repeatable_and_blind_to_hidden_cards(spec):
    agent, twin = make_agent(spec, seed=3), make_agent(spec, seed=3)
    for rules in EVERY_VARIANT:
        for game in positions(rules, seed=1, every=9):
            world = game.resample(game.to_act, seed=2)
            action = agent.act(game.view(game.to_act))
            assert type(action) is int
            assert action in game.legal_actions
            assert action == twin.act(world.view(game.to_act))


def test_batch_agents_are_given_nothing_hidden():
    tables = Tables([Rules(3, [5], cut=True)], 1)
    for game in positions(tables.rules[0], seed=1):
        views = []
        for each in (game, game.resample(game.to_act, seed=2)):
            tables.records[:] = tables_of(each)
            views.append(concealed(tables.records, tables.all_rows))
            views[-1]["rng"] = 0
        assert views[0] == views[1]


@pytest.mark.parametrize("spec", CHEAP)
def test_a_choice_does_not_depend_on_the_batch(spec):
    agent, tables = make_player(spec), Tables([Rules(2, [5]), Rules(4, [3])], 6)
    tables.start(batch_seeds(0, 6))
    for _ in range(12):
        together = agent.act_batch(concealed(tables.records, tables.all_rows))
        assert together.tolist() == [
            agent.act_batch(concealed(tables.records, np.array([row])))[0] for row in range(6)
        ]
        apply_actions(tables.records, tables.all_rows, together)


@pytest.mark.parametrize("spec", ["random", "ppo:temperature=30"])
def test_an_agent_acts_by_the_probabilities_that_it_reports(spec):
    game, agent = Game(seed=0, hand_sizes=[3]), make_agent(spec)
    view = game.view(game.to_act)
    counts = Counter(agent.act(view) for _ in range(600))
    expected = 600 * agent.probabilities(view)[list(view.legal_actions)]
    assert chisquare([counts[action] for action in view.legal_actions], expected).pvalue > 0.001


@pytest.mark.parametrize(
    ("hands", "moves", "choice"),
    [
        (["HB LB AC KC QC", "2H 3H 4H 5H 6H"], "", "bid 4"),
        (["2H 3H 4D 5D 2S", "AH KH AD KD AS"], "", "bid 1"),
        (["AH 3S 4D 5D", "2H 3H 6H 5H"], "bid 1, bid 1", "AH"),
        (["9H 3S 4D 5D", "2H 10H AH HB"], "bid 1, bid 1, 9H", "10H"),
        (["9H 3S 4D 5D", "3C AC 2S KS"], "bid 1, bid 1, 9H", "3C"),
        (["AH 3S 4D 5D", "2H KH 9S HB"], "bid 1, bid 1, AH", "2H"),
    ],
)
def test_the_heuristic_plays_as_a_sensible_person_would(hands, moves, choice):
    game = stacked(hands, "2C")
    game = play(game, moves) if moves else game
    assert make_agent("heuristic").act(game.view(game.to_act)) == parse_action(choice)


@pytest.mark.parametrize(
    ("setting", "hands", "moves", "usual", "habitual"),
    [
        ("leads=low", ["9H 3H 4C 5C", "2H 4H 6H 5H"], "bid 1, bid 1", "9H", "3H"),
        ("blukes=early", ["AH 3S 4D 5D", "2H KH 9S HB"], "bid 1, bid 1, AH", "2H", "HB"),
    ],
)
def test_a_habit_changes_the_heuristics_card(setting, hands, moves, usual, habitual):
    game = play(stacked(hands, "2C"), moves)
    choices = [make_agent(spec).act(game.view(game.to_act)) for spec in ("heuristic", f"heuristic:{setting}")]
    assert choices == [parse_action(usual), parse_action(habitual)]


@pytest.mark.parametrize(
    ("stronger", "weaker", "deals"),
    [
        ("heuristic", "random", 20),
        ("montecarlo:worlds=64", "heuristic", 400),
        ("ismcts:iterations=400", "heuristic", 400),
        ("ismcts:iterations=400", "ismcts:iterations=20", 200),
        ("ppo", "heuristic", 400),
    ],
)
def test_the_order_of_strength(stronger, weaker, deals):
    assert evaluate(stronger, weaker, deals=deals, num_players=3, hand_sizes=[8]).margin_ci95[0] > 0


@pytest.mark.parametrize("spec", ["guests:Lowest", "guests:instance", "guests:factory", "guests:function"])
def test_a_users_agent_in_each_form(spec):
    game = Game(seed=0)
    assert make_agent(spec).act(game.view(game.to_act)) == 54


def test_a_users_class_is_given_the_seed():
    game = Game(seed=0)
    bids = [make_agent("guests:Seeded", seed).act(game.view(game.to_act)) for seed in (1, 1, 2)]
    assert bids[0] == bids[1] != bids[2]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("heuristc", "did you mean 'heuristic'"),
        ("", "unknown agent"),
        ("x" * 5000, "unknown agent"),
        ("runs/none", "unknown agent"),
        ("montecarlo:world=3", "its settings are worlds"),
        ("montecarlo:worlds=many", "worlds must be an integer"),
        ("montecarlo:worlds=1e9", "worlds must be an integer from 1 to 1,000,000"),
        ("montecarlo:worlds=2,worlds=3", "give worlds once"),
        ("random:x=1", "it has none"),
        ("ppo:temperature=nan", "temperature"),
        ("nowhere:agent", "No module named 'nowhere'"),
        ("guests:os", "needs a method act"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_specs_are_named(spec, words):
    with pytest.raises(BlukeError, match=words):
        make_agent(spec)


def test_a_waiting_seat_has_nothing_to_choose():
    game = Game(seed=0)
    with pytest.raises(BlukeError, match="not the turn"):
        make_agent("heuristic").act(game.view((game.to_act + 1) % 4))


def test_a_function_of_canonical_observations_plays_the_card_that_it_means():
    agent = FunctionAgent(lambda observation, mask: mask.argmax(), canonical_suits=True)
    game = play(stacked(["2C 9H 3S", "3C 4C 5C"], "2H"), "bid 1, bid 1")
    assert agent.act(game.view(0)) == parse_action("9H")
