import os

from helpers import python

DIGEST = """
import hashlib
import numpy as np
from bluke_agents.learning.decisions import Decisions
from bluke_agents.learning.open_hands import open_hands_at
from bluke_env import BatchEnv

digest = hashlib.sha256()
for encoder in ("compact", "history", "planes"):
    env = BatchEnv(12, seed=0, num_players=[2, 3, 4], encoder=encoder)
    env.reset()
    records, rows = env.records, np.arange(12)
    for _ in range(100):
        step = env.step(env.random_actions())
        arrays = step.observation, step.action_mask, env.state(), *open_hands_at(records, rows)
        for array in (*arrays, Decisions.at(records, rows, True).features):
            digest.update(array.tobytes())
print(digest.hexdigest())
"""


def test_a_processor_without_extensions_compiles_the_same_game():
    plain = python(DIGEST, env=os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""})
    assert plain.returncode == 0, plain.stderr
    assert plain.stdout == python(DIGEST, check=True).stdout
