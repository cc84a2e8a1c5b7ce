import os

from helpers import python

DIGEST = """
import hashlib
from bluke_env import BatchEnv

digest = hashlib.sha256()
for encoder in ("compact", "history", "planes", "slots"):
    env = BatchEnv(12, seed=0, num_players=[2, 3, 4], encoder=encoder)
    env.reset()
    for _ in range(100):
        step = env.step(env.random_actions())
        for array in (step.observation, step.action_mask, env.state()):
            digest.update(array.tobytes())
print(digest.hexdigest())
"""


def test_a_processor_without_extensions_compiles_the_same_game():
    plain = python(DIGEST, env=os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""})
    assert plain.returncode == 0, plain.stderr
    assert plain.stdout == python(DIGEST, check=True).stdout
