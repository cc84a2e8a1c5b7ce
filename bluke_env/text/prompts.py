"""What a language model is sent. Any change to the wording, or to `describe`, needs a new version."""

from bluke_env.rules import Rules
from bluke_env.text.description import describe
from bluke_env.view import PlayerView

PROMPT_VERSION = 2

_LONGEST_CAUSE = 500

# The same under all rules, and first, so that a server can cache it.
_OPENING = f"""\
You are playing Bluke, a trick-taking card game without partners. (Prompt version {PROMPT_VERSION}.)
A card is written as its rank, then C, D, H or S for its suit. Aces are high. There are also two jokers: \
the Low Bluke, LB, and the High Bluke, HB. After each deal, one undealt card is turned up to set trump, and \
the other undealt cards stay out of play.
Everyone bids how many tricks they will take, at least 1. The seat after the dealer bids and leads first, \
and the winner of a trick leads the next. Follow suit if you can, but a Bluke may always be played. \
The High Bluke beats the Low Bluke, which beats every trump, and trumps beat the suit led.
Finish the last hand as far ahead of the others as you can. Taking at least your bid scores 10 for each \
trick bid and 1 for each extra trick."""

# With no quotation or placeholder, which small models copy in place of a move.
_REQUEST = (
    "End your reply with a line that has Move: and then one of the legal moves, as it is listed. "
    "Which legal move do you choose?"
)


def prompt_for(view: PlayerView) -> str:
    """The rules, the position and, on the seat's turn, how to answer: what `TextAgent` sends."""
    position = describe(view)
    return f"{_OPENING} {_options(view.rules)}\n\n{position}" + f"\n\n{_REQUEST}" * (view.to_act == view.seat)


def prompt_again(view: PlayerView, cause: str) -> str:
    """The same prompt, and why the last reply was refused. Like any prompt, it is ASCII."""
    cause = cause.encode("ascii", "backslashreplace").decode()[:_LONGEST_CAUSE]
    return f"{prompt_for(view)}\nYour last reply was refused: {cause}. Answer again."


def _options(rules: Rules) -> str:
    lost = "short of the bid" if rules.set_penalty == "shortfall" else "bid"
    after_bluke = "trump must be followed" if rules.bluke_lead == "trump" else "any card may be played"
    return (
        f"Taking fewer loses 10 for each trick {lost}.\nAfter a led Bluke, {after_bluke}. "
        f"Each suit has its top {rules.ranks_per_suit} ranks."
        + " Before a card is turned, the seat after the dealer cuts the undealt cards or taps them."
        * rules.cut
    )
