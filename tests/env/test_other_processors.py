import os
import platform

import pytest

from helpers import python

DIGEST = """
import hashlib
from bluke_env import BatchEnv

digest = hashlib.sha256()
for encoder in ("compact", "history", "planes", "cards", "slots"):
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


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86")
@pytest.mark.parametrize(("processor", "uses_pdep"), [("znver2", False), ("znver3", True), ("haswell", True)])
def test_pdep_is_left_alone_where_it_is_slow(processor, uses_pdep):
    environment = os.environ | {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": "+bmi2"}
    chosen = python(
        "from bluke_env.engine import bits; print(bits.nth, bits.extract)", env=environment
    ).stdout
    assert ("by_deposit" in chosen, "at_once" in chosen) == (uses_pdep, uses_pdep)
