import os

from helpers import python

DIGEST = """
import hashlib, warnings
import gymnasium
import numpy as np
import bluke_env.envs.batch
from bluke_agents import batch_actions, evaluate, make_agent
from bluke_env import BatchEnv, Game

warnings.simplefilter("error")
bluke_env.envs.batch._CACHED_BYTES = 2000  # so that the larger observations are streamed


def show(*values):
    print(hashlib.sha256(repr([np.asarray(each).tolist() for each in values]).encode()).hexdigest())


options = dict(hand_sizes=[5, 1, 2], cut=True, reward="margin", canonical_suits=True, skip_forced=True)
for seed, encoder in enumerate(("compact", "history", "planes", "slots")):
    chosen = options if seed % 2 else {}
    batch = BatchEnv(3, 2**64 - 1 - seed, num_players=[2, 3, 4], encoder=encoder, **chosen)
    batch.reset(hands_played=2 if seed % 2 else 24)
    for move in range(30):
        step = batch.step(batch_actions("heuristic", batch) if move % 2 else batch.random_actions())
        show(step.observation, step.action_mask, step.rewards, step.done, batch.state())

game = Game(num_players=3, hand_sizes=[3], seed=1)
agents = [make_agent(spec) for spec in ("random", "montecarlo:worlds=2", "ismcts:iterations=4")]
while not game.is_over:
    game.apply(agents[game.to_act].act(game.view(game.to_act)))
    print(game.resample(0, seed=2).view(1))
print(game.opening_draw, evaluate("heuristic", "random", deals=2, hand_sizes=[2]))
show(*gymnasium.make_vec("Bluke-v0", 2).reset(seed=3)[0])
"""


SEARCH = """
from bluke_agents import make_agent
from bluke_env import Game

game, expert = Game(num_players=2, hand_sizes=[3], seed=2), make_agent("expert:worlds=2")
while not game.is_over:
    game.apply(expert.act(game.view(game.to_act)))
print(game.scores)
"""


def test_the_compiled_network_runs_in_plain_python_too():
    plain = python(SEARCH, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert (plain.stdout, plain.stderr) == (python(SEARCH, check=True).stdout, "")


def test_plain_python_plays_the_same_games():
    plain = python(DIGEST, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert plain.returncode == 0, plain.stderr
    assert plain.stdout == python(DIGEST, check=True).stdout
