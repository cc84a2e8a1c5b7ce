"""Reading a language model's reply. No pattern looks far ahead, so the time is in proportion to it."""

import re

from bluke_env.errors import BlukeError
from bluke_env.text.refusals import checked_move
from bluke_env.text.spellings import action_spelled
from bluke_env.view import PlayerView, checked_view

MAX_REPLY = 10_000_000

_TAG = r"(?:\w{1,9}:)?(?:think|thinking|thoughts?|reasoning|scratchpad|analysis|reflection)"
_OPENS = re.compile(rf"(?i)<{_TAG}[> ]|[\[◁]think[\]▷]|<\|begin_of_thought|<\|channel\|>analysis")
_CLOSES = re.compile(rf"(?i)</{_TAG}>|[\[◁]/think[\]▷]|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>")
_MARKUP = re.compile(r"[*_`$#\r]|\\(?:text|math)\w{0,4}\{([^{}]{0,40})\}|<\|\w{1,20}\|>|</s>")
_ANSWER = re.compile(
    r"""(?imx) (?: (?:^|[.!?]\s|>) [^\w\n]{0,12} (?:(?:so|therefore|my|the|final|chosen)\W{1,4}){0,4}
            (?:move|answer|action) \ {0,4} (?:[:：=]|is\b:?|$)  # a label that begins a sentence
        | (?P<json> ["'] (?:final\ )? (?:move|answer|action|card|bid) ["'] \ ?: )
        | \\boxed\{ | <(?:final\ )?(?:move|answer|action)> )
    (?= [\s"'<(\[{]{0,40}+ (?P<move> (?:\d\.\ )?+ .{0,60}? )  # "1. " begins a list, and is no bid
        (?: $ | [<"}(] | ,\ ?["'] | (?:\.\ |;|—|\ [-–]\ )(?!\ ?\d\b) | \ (?:because|since)\b ))"""
)
# What follows an answer is never played, but it may take the answer back, or offer another.
_DOUBT = re.compile(
    r"""(?ix) \A\W{0,4} (?:or|if|unless|not?|is|was|would)\b | \bno\s?[,.!—] | \b(?:wait|actually|hm+|maybe
    |perhaps|oops|sorry|correction|mistake|wrong|illegal|kidding|reconsider|ignore|disregard|i\ meant?
    |my\ mind|on\ second|(?:scratch|make|change)\ (?:that|it\ to)|instead(?!\ of)|rather(?!\ than))\b"""
)
_ASIDE = re.compile(r"(?i)\b(?:reason|explanation|rationale)\w*\W?:.*|\b(?:keep|sav)\w* (?:the |my )?\S+")
_MENTION = re.compile(r"(?i)\b\w+ (?:of [a-z]+|bluke)|\bbid\W+\w+|[♣♦♥♠]?\b(?!(?-i:[Aa]s))\w{1,3}\b[♣♦♥♠]?")


def read_move(reply: str, view: PlayerView) -> int:
    """The legal action that a reply answers with. A `BlukeError` says why not, in words for the model."""
    view = checked_view(view)
    if not isinstance(reply, str) or len(reply) > MAX_REPLY:
        raise BlukeError(f"a reply must be a string of at most {MAX_REPLY:,} characters")
    *thoughts, text = _CLOSES.split(reply)
    if _OPENS.search(text) or len(_OPENS.findall(reply)) > len(thoughts):
        raise BlukeError("the reply ended while it was still thinking")
    text = _MARKUP.sub(r" \1", text)
    answers = [*_ANSWER.finditer(text)]
    said = [each["move"] for each in answers] or [text]
    moves = {each: action_spelled(each, bare_bids=view.phase == "bid") for each in set(said)}
    if (move := moves[said[-1]]) is None or "?" in said[-1]:
        raise BlukeError("the answer is not one move" if answers else "the reply has no line with Move:")
    end = answers[-1].end("move") if answers else len(text)
    after = text[max(end, text.rfind("}")) if answers and answers[-1]["json"] else end :]
    mentioned = {*map(action_spelled, {*_MENTION.findall(_ASIDE.sub("", after))})} & {*view.legal_actions}
    if {*moves.values(), *mentioned} - {move, None} or _DOUBT.search(after):
        raise BlukeError("the reply must give just one answer, and end with it")
    return checked_move(move, view)
