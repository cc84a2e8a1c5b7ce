"""Single lines on standard error, for what a user should know but need not stop for."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bluke_env import Rules
from bluke_env.errors import harmless

_LEARNED_OPTIONS = ("ranks_per_suit", "set_penalty", "bluke_lead")

# The weights that have had their notice.
noticed: set[Path] = set()


def warn(message: str) -> None:
    print(f"bluke: warning: {harmless(message)}", file=sys.stderr, flush=True)


def note_other_rules(path: Path | None, training: Mapping[str, Any], rules: Rules) -> None:
    """Say, once for each file, that some weights were not trained on this deck or these options."""
    if path is None or path in noticed:
        return
    others = [key for key in _LEARNED_OPTIONS if training.get(key) not in (None, getattr(rules, key))]
    if others and not training.get("other_rules"):
        noticed.add(path)
        trained = ", ".join(f"{key}={training[key]}" for key in others)
        played = ", ".join(f"{key}={getattr(rules, key)}" for key in others)
        name = path.stem if path.is_relative_to(Path(__file__).parent) else path
        warn(f"{name} was trained with {trained}, and may play less well with {played}")
