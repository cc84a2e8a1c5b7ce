import random

import numpy as np
import pytest

import bluke_env
from bluke_agents import PolicyAgent, make_agent
from bluke_agents.arena.best_response import exploitability
from helpers import DATA

pyspiel = pytest.importorskip("pyspiel")
from open_spiel.python import policy  # noqa: E402
from open_spiel.python.algorithms import cfr, ismcts, mcts  # noqa: E402
from open_spiel.python.algorithms.exploitability import nash_conv  # noqa: E402

TINY = {"num_players": 2, "hand_size": 2, "ranks_per_suit": 1}


def dealt(game, rng):
    state = game.new_initial_state()
    while state.is_chance_node():
        cards, chances = zip(*state.chance_outcomes(), strict=True)
        state.apply_action(rng.choices(cards, chances)[0])
    return state


@pytest.mark.parametrize("parameters", [{}, TINY, {"num_players": 3, "hand_size": 3, "bluke_lead": "trump"}])
def test_random_sim_test(parameters):
    game = bluke_env.openspiel_game(**parameters)
    pyspiel.random_sim_test(game, num_sims=2, serialize=True, verbose=False)
    assert pyspiel.load_game(str(game)).rules == game.rules


def test_every_deal_is_equally_likely():
    def chances(state, chance):
        if not state.is_chance_node():
            return [chance]
        return [
            each
            for card, step in state.chance_outcomes()
            for each in chances(state.child(card), chance * step)
        ]

    assert chances(bluke_env.openspiel_game(**TINY).new_initial_state(), 1.0) == pytest.approx(
        [1 / 180] * 180
    )


def test_ismcts_plays_a_hand_on_resampled_states():
    game, rng = bluke_env.openspiel_game(num_players=3, hand_size=3), np.random.RandomState(0)
    bot = ismcts.ISMCTSBot(game, mcts.RandomRolloutEvaluator(1, rng), 20.0, 12, random_state=rng)
    state = dealt(game, random.Random(0))
    while not state.is_terminal():
        seat = state.current_player()
        world = state.resample_from_infostate(seat, rng.random_sample)
        assert world.information_state_tensor(seat) == state.information_state_tensor(seat)
        state.apply_action(bot.step(state))
    assert state.returns()[0] == state.game.scores[0] - sum(state.game.scores[1:]) / 2


def test_cfr_becomes_less_exploitable():
    game = bluke_env.openspiel_game(**TINY)
    solver = cfr.CFRSolver(game)
    before = nash_conv(game, solver.average_policy())
    for _ in range(3):
        solver.evaluate_and_update_policy()
    assert nash_conv(game, solver.average_policy()) < before / 2


def nash_conv_of(agent, game):
    def chances(state):
        probabilities = agent.probabilities(state.game.view(state.current_player()))
        return {action: probabilities[action] for action in state.legal_actions()}

    return nash_conv(game, policy.tabular_policy_from_callable(game, chances))


@pytest.mark.parametrize("spec", ["random", "heuristic", f"ppo:temperature=1,weights={DATA / 'run-v1'}"])
def test_our_exact_best_response_is_half_of_nash_conv(spec):
    game, agent = bluke_env.openspiel_game(**TINY), make_agent(spec)
    assert 2 * exploitability(agent, game.rules) == pytest.approx(nash_conv_of(agent, game))


def test_the_exact_best_response_follows_the_rule_options_and_tells_suits_apart():
    options = {"set_penalty": "shortfall", "bluke_lead": "trump"}
    game = bluke_env.openspiel_game(**TINY | options)
    agent = PolicyAgent(lambda seen: np.tile(np.arange(69) % 5, (len(seen), 1)), temperature=2)
    assert 2 * exploitability(agent, game.rules) == pytest.approx(nash_conv_of(agent, game))


def test_bad_parameters_are_named():
    with pytest.raises(bluke_env.BlukeError, match="did you mean 'num_players'"):
        bluke_env.openspiel_game(players=2)
