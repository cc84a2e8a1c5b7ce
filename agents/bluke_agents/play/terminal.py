"""The table in a terminal."""

import functools
import sys
import time
from pathlib import Path

from rich.console import Console
from rich.text import Text

from bluke_agents.play.keyboard import read_line
from bluke_agents.play.narration import tell_draw, tell_move, tell_result
from bluke_agents.play.sitting import PERSON, Sitting
from bluke_agents.players.base import Player
from bluke_agents.players.specs import loads_code, make_player
from bluke_env import BlukeError, parse_action
from bluke_env.engine.actions import bid_of
from bluke_env.render import printable
from bluke_env.text.notation import as_typed
from bluke_env.text.refusals import bidding_rule
from bluke_env.text.story import Move
from bluke_env.text.table import result_text, score_sheet_text, table_text

_HELP = """Type a card (as, A♠, 10h, th; lb and hb are the Blukes), a bid (3), cut or tap. Also:
  hint   what the agent would do      sheet  the score sheet      quit  save and stop
Follow suit if you can; a Bluke may always be played and beats every other card.
Making your bid scores 10 for each trick bid and 1 for each extra; missing it costs you points."""


class TerminalTable:
    def __init__(self, sitting: Sitting, path: Path, adviser: str, pause: float) -> None:
        self._sitting, self._path, self._adviser_spec = sitting, path, adviser
        # A user's adviser may be an opponent too. Ours are loaded at the first hint, which takes seconds.
        sitting.expect(*([self._adviser] if loads_code(adviser) else []))
        self._pause = pause if sys.stdout.isatty() else 0.0
        self._console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)

    def run(self) -> None:
        """Play until the match ends or the person quits. The match is saved at each of their turns."""
        sitting, game = self._sitting, self._sitting.game
        self._say(_HELP + "\n", "dim")
        if not game.actions:
            self._say("\n".join(tell_draw(game, sitting.names)) + "\n")
        while True:
            for move in sitting.agents_moves():
                time.sleep(self._pause)
                self._tell(move)
            sitting.save(self._path)
            if game.is_over:
                self._say(result_text(game, sitting.names), "bold")
                return
            position, _ = table_text(game, PERSON, sitting.names).rsplit("\n", 1)
            self._say(f"\n{position}")
            if (own_move := self._ask()) is None:
                return
            sitting.save(self._path)
            self._tell(own_move)

    def _ask(self) -> Move | None:
        view = self._sitting.view
        prompts = {"cut": "Cut or tap", "bid": f"Your bid, 1 to {view.hand_size}", "play": "Your card"}
        while True:
            try:
                line = read_line(f"{prompts[view.phase]}> ")
                text = "quit" if line is None else line.lower()
                if text in ("quit", "q", "exit"):
                    return None
                if text in ("hint", "h"):
                    self._show_hint()
                elif text in ("sheet", "score", "scores"):
                    self._say(score_sheet_text(self._sitting.game, self._sitting.names))
                elif text in ("help", "?", "rules"):
                    self._say(_HELP)
                elif text:
                    return self._sitting.play(self._action(text))
                elif len(view.legal_actions) == 1:
                    return self._sitting.play(view.legal_actions[0])
            except BlukeError as error:
                self._say(f"Not allowed: {error}.", "yellow")

    def _action(self, text: str) -> int:
        view = self._sitting.view
        number = text.removeprefix("bid").strip()
        if view.phase == "bid" and (number.lstrip("-").isdecimal() or text == "pass"):
            bids = {str(bid_of(action)): action for action in view.legal_actions}
            if number not in bids:
                raise BlukeError(bidding_rule(view))
            return bids[number]
        return parse_action({"c": "cut", "t": "tap"}.get(text, text))

    @functools.cached_property
    def _adviser(self) -> Player:
        return make_player(self._adviser_spec)

    def _show_hint(self) -> None:
        hint = self._sitting.hint(self._adviser)
        self._say(f"Hint: {as_typed(hint.action)}", "bold")
        if hint.tricks or len(hint.policy) > 1:
            likely = [f"{as_typed(action)} {chance:.0%}" for action, chance in hint.policy.items()]
            forecast = f" It expects {hint.expected_tricks:.1f} tricks." if hint.tricks else ""
            self._say(f"Its probabilities: {', '.join(likely[:4])}.{forecast}")
        if hint.values:
            values = (f"{as_typed(action)} {gain:+.1f}" for action, gain in hint.values.items())
            self._say(f"Points beside its move, by its search: {', '.join(values)}.")

    def _tell(self, move: Move) -> None:
        game, names = self._sitting.game, self._sitting.names
        self._say(tell_move(move, names))
        if move.result is not None:
            self._say(f"\n{tell_result(move.result, names)}", "bold")
            self._say(f"{score_sheet_text(game, names)}\n")

    def _say(self, words: str, style: str = "") -> None:
        text = Text(printable(words), style)
        text.highlight_regex(r"(10|[2-9JQKA])?[♥♦]( (10|[2-9JQKA])\b(?![%.]))*", "red")
        self._console.print(text)
