import numpy as np
import pytest
import torch
from bluke_agents.training.advantages import seat_advantages

from bluke_agents import evaluate
from bluke_agents.learning.policy import NetworkAgent
from bluke_agents.learning.stakes import worth_of_hand
from bluke_agents.seating import LEARNER
from bluke_agents.training.config import TrainConfig
from bluke_agents.training.ranks import Ranks
from bluke_agents.training.rollout import play_hands
from bluke_agents.training.trainer import Trainer
from bluke_env import Rules
from bluke_env.encoders.slots import SCORE_FEATURES
from bluke_env.rules import blank_table


def trainer(**settings):
    small = {"width": 16, "depth": 2, "critic_width": 16, "tables": 30, "minibatches": 2}
    return Trainer(TrainConfig(**small | settings), Ranks(torch.device("cpu")))


def next_batch(learner):
    learner._league.keep_snapshot(learner.network, learner.updates)
    learner._league.seat(learner._seating, learner._tables.records, learner.updates)
    learner.updates += 1
    return play_hands(
        learner._seating, learner._tables, learner.network, learner.config, np.random.default_rng(0)
    )


def test_advantages_follow_each_seats_own_decisions():
    # At table 0, seat 0 acts twice running; table 1's only decision comes in between.
    rows, seats = np.array([0, 0, 1, 0, 0]), np.array([1, 0, 0, 0, 1])
    values, outcomes = np.array([1, 2, 3, 4, 5], np.float32), np.array([[10, 20], [30, 0]])
    assert seat_advantages(rows, seats, values, outcomes, 0.5).tolist() == [4 + 7.5, 2 + 3, 27, 6, 15]
    assert seat_advantages(rows, seats, values, outcomes, 1.0).tolist() == [19, 8, 27, 6, 15]


@pytest.mark.parametrize("reward", ["points", "margin"])
def test_the_buffer_holds_the_games_own_rewards(reward):
    learner = trainer(players=[3], hand_sizes=[4] * 40, reward=reward, gae_lambda=1.0)
    batch = next_batch(learner)
    points = learner._tables.records["scores"][:, :3]
    expected = points if reward == "points" else points - (points.sum(1, keepdims=True) - points) / 2
    returns = 20 * (batch.advantages + batch.moves.values)
    assert returns == pytest.approx(expected[batch.moves.rows, batch.moves.seats], abs=1e-3)
    assert ((batch.decisions.actions >= 0).sum(1) > 1).all()


def finished_hand(hands_left, lead_before):
    """Seat 0 has just scored 10 to seat 1's -10."""
    table = blank_table(Rules(2, [1] * (1 + hands_left)))
    table["bids"][0, :2], table["tricks"][0, 0], table["scores"][0, :2] = 1, 1, (lead_before + 10, -10)
    return table[0]


def test_a_cut_off_bootstraps_and_a_true_end_does_not():
    def worth(hands_left, lead_before):
        return worth_of_hand(finished_hand(hands_left, lead_before), 0, 60.0, 1e-9)

    # At the end, two points decide between winning and losing; earlier, they hardly matter.
    assert worth(0, -19) > 20 > 0 > worth(0, -21)
    assert worth(20, -19) == pytest.approx(worth(20, -21), rel=0.02)
    assert worth(300, 0) == pytest.approx(20, rel=0.02)


def test_a_seat_keeps_its_opponent_for_the_match_and_opponents_stay_out_of_the_loss():
    mix = {"self": 1.0, "past": 2.0, "heuristic": 1.0}
    learner = trainer(
        players=[4], hand_sizes=[2] * 5, opponents=mix, snapshots=2, snapshot_every=2, reward="win"
    )
    seating, by_match = learner._seating, {}
    for _ in range(14):
        seeds = learner._tables.records["seed"].tolist()
        batch = next_batch(learner)
        assert (seating.occupants[batch.moves.rows, batch.moves.seats] == LEARNER).all()
        assert (seating.occupants == LEARNER).any(1).all()
        identities = [getattr(agent, "network", agent) for agent in seating.agents] + ["self"]
        for seed, occupants in zip(seeds, seating.occupants, strict=True):
            seated = [identities[occupant] for occupant in occupants]
            assert by_match.setdefault(seed, seated) == seated
    assert len({id(each) for seated in by_match.values() for each in seated}) >= 7
    assert len(learner._league.snapshots) <= 5


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_huge_logits_and_tiny_minibatches_give_finite_gradients(precision):
    learner = trainer(tables=3, hand_sizes=[2, 1], minibatches=40, precision=precision, belief_weight=1.0)
    with torch.no_grad():
        learner.network.head.bias[0::2], learner.network.head.bias[1::2] = 1e4, -1e4
    for _ in range(2):  # the second hand has one card, and so no choice at all
        assert np.isfinite(list(learner.update(0.5).values())).all()
    assert all(parameter.isfinite().all() for parameter in learner.network.parameters())


@pytest.mark.parametrize("reward", ["margin", "win"])
def test_self_play_learns_and_reads_the_scores_only_when_playing_to_win(reward):
    options = {"hand_sizes": [5, 5]}
    learner = trainer(
        players=[2], width=48, critic_width=48, tables=512, minibatches=6, reward=reward, **options
    )

    def margin():
        return evaluate(NetworkAgent(weights=learner.network), deals=1000, num_players=2, **options).margin

    before = margin()
    for update in range(30):
        learner.update(update / 30)
    assert margin() > before + 8
    assert learner.network.embed.weight[:, SCORE_FEATURES].any() == (reward == "win")
