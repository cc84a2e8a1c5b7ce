"""The keywords that every environment takes."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from bluke_env.encoders import Encoder, make_encoder
from bluke_env.engine.actions import NUM_ACTIONS
from bluke_env.engine.rewards import REWARDS
from bluke_env.errors import BlukeError, checked_choice, checked_flag, suggestion
from bluke_env.rules import RULE_OPTIONS, Rules

_DEFAULTS = {"reward": "points", "encoder": "compact", "canonical_suits": False, "on_illegal": "raise"}

# The default of the views whose libraries' checkers step without the mask.
SUBSTITUTING: dict[str, Any] = {"on_illegal": "substitute"}


@dataclass(frozen=True)
class Options:
    rules: Rules
    reward: str
    encoder: Encoder
    canonical_suits: bool
    substitutes_illegal: bool

    def observation_space(self) -> spaces.Dict:
        mask = spaces.Box(0, 1, (NUM_ACTIONS,), np.int8)
        return spaces.Dict({"observation": self.encoder.layout.space(), "action_mask": mask})


def parse_options(keywords: dict[str, Any]) -> Options:
    known = [*RULE_OPTIONS, *_DEFAULTS]
    for name in keywords:
        if name not in known:
            hint = suggestion(name, known) or f"; the options are {', '.join(known)}"
            raise BlukeError(f"unknown option {name!r}{hint}")
    given: dict[str, Any] = _DEFAULTS | keywords
    on_illegal = checked_choice("on_illegal", given["on_illegal"], ("raise", "substitute"))
    return Options(
        rules=Rules(**{name: given[name] for name in RULE_OPTIONS if name in given}),
        reward=checked_choice("reward", given["reward"], REWARDS),
        encoder=make_encoder(given["encoder"]),
        canonical_suits=checked_flag("canonical_suits", given["canonical_suits"]),
        substitutes_illegal=on_illegal == "substitute",
    )


def warn_of_substitution() -> None:
    warnings.warn(
        "an illegal action was replaced by the lowest legal one; choose actions with the action mask. "
        'This warning is given once; info["illegal_actions"] keeps count.',
        stacklevel=4,
    )
