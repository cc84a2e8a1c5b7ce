"""An agent that is asked in words, for language models. The caller brings the model."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from bluke_agents.players.base import FALLBACKS, MAY_SAMPLE, RETRIES, Player, view_at
from bluke_env import BlukeError, PlayerView, Rules, action_name, describe
from bluke_env.engine.state import Array, TableArray
from bluke_env.errors import checked_integer
from bluke_env.text.refusals import why_illegal
from bluke_env.text.replies import move_in

MAX_RETRIES = 100

_REQUEST = 'Choose one of the legal moves. End your reply with a line "Move: " and that move as it is listed.'


class TextAgent(Player):
    """An agent from `ask(prompt) -> reply`. Each prompt stands alone, and forced moves are not asked.

    After a reply without a legal move it asks again, up to `retries` times, and then plays the lowest
    legal action. `slips` counts both, as "retries" and "fallbacks".
    """

    is_slow = is_costly = runs_python = True

    def __init__(self, ask: Callable[[str], str | None], retries: int = 2) -> None:
        super().__init__()
        if not callable(ask):
            raise BlukeError(f"ask must be a function from a prompt to a reply, not {type(ask).__name__}")
        self._ask = ask
        self._retries = checked_integer("retries", retries, 0, MAX_RETRIES)
        self.slips = Counter({RETRIES: 0, FALLBACKS: 0})

    @property
    def batch_size(self) -> int:
        return 1

    @property
    def caveat(self) -> str:
        return MAY_SAMPLE

    def _choose(self, positions: TableArray) -> Array:
        return np.array([self._move(view_at(positions, row)) for row in range(len(positions))], np.int64)

    def _move(self, view: PlayerView) -> int:
        if len(view.legal_actions) == 1:
            return view.legal_actions[0]
        position, refusal = f"{_rules_text(view.rules)}\n\n{describe(view)}\n\n", ""
        for attempt in range(self._retries + 1):
            self.slips[RETRIES] += attempt > 0
            reply = self._ask(position + refusal + _REQUEST)
            if not isinstance(reply, str | None):
                raise BlukeError(f"ask must return the reply as a string, not {type(reply).__name__}")
            move = move_in(reply or "", view)
            if move is None:
                refusal = "Your last reply named none of the legal moves.\n"
            elif move in view.legal_actions:
                return move
            else:
                cause = why_illegal(view, move).translate(str.maketrans("♣♦♥♠", "CDHS"))
                refusal = f"Your last reply chose {action_name(move)}, which is not legal: {cause}.\n"
        self.slips[FALLBACKS] += 1
        return view.legal_actions[0]


def _rules_text(rules: Rules) -> str:
    after_bluke = "trump must be followed" if rules.bluke_lead == "trump" else "any card may be played"
    lost = "short of the bid" if rules.set_penalty == "shortfall" else "bid"
    return (
        "You are playing Bluke, a trick-taking card game without partners. A card is written as its rank, "
        f"then C, D, H or S for its suit. Aces are high, and each suit has its top {rules.ranks_per_suit} "
        "ranks. There are also two jokers: the Low Bluke, LB, and the High Bluke, HB. "
        "Everyone bids how many tricks they will take, at least 1. The seat after the dealer bids and leads "
        "first, and the winner of a trick leads the next. Follow suit if you can, but a Bluke may always be "
        f"played. After a led Bluke, {after_bluke}. The High Bluke beats the Low Bluke, which beats every "
        "trump, and trumps beat the suit led. Taking at least your bid scores 10 for each trick bid and 1 "
        f"for each extra trick. Taking fewer loses 10 for each trick {lost}. "
        "The highest score after the last hand wins."
    )
