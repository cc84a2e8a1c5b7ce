"""Reading records, one match at a time, with every move checked by the engine."""

import contextlib
import functools
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TextIO

from bluke_env.engine.actions import TAP, bid_action
from bluke_env.engine.state import MAX_HAND_SIZE
from bluke_env.errors import MAX_SEED, BlukeError, checked_choice, checked_integer
from bluke_env.files import PathLike, open_text
from bluke_env.game import Game, rules_with
from bluke_env.record.decks import stacked_deck
from bluke_env.record.format import FORMAT_NAME, FORMAT_VERSION, MAX_LINE_CHARACTERS, Record
from bluke_env.rules import Rules
from bluke_env.text.notation import action_name
from bluke_env.text.refusals import why_illegal
from bluke_env.text.spellings import parse_action

Line = dict[str, Any]
Numbered = tuple[int, Line]


def read_records(path: PathLike) -> Iterator[Record]:
    """Each match of a file, replayed. A fault raises `BlukeError` with its line and cause."""
    with open_text(path) as file:
        yield from records_in(file, str(path))


def records_in(file: TextIO, name: str) -> Iterator[Record]:
    with in_file(name):
        for match in listed_matches(file):
            yield match.replayed()


@dataclass(frozen=True)
class ListedMatch:
    """A match as a file lists it, before its moves are checked."""

    blank: Record  # what the header gives
    body: list[Numbered]  # the lines after the header, up to the end line

    def replayed(self) -> Record:
        return Record(_replay(self.blank.game, self.body), self.blank.players)


def listed_matches(file: TextIO, first_line: int = 1) -> Iterator[ListedMatch]:
    """The matches from where `file` stands. After each, it stands just past that match's end line."""
    lines, found = _numbered_lines(file, first_line), False
    for header in lines:
        yield _take_match(header, lines)
        found = True
    if not found and first_line == 1:
        raise _NoMatchError


def most_lines(rules: Rules) -> int:
    """After its header, a finished match has its moves, each hand's deal and result, and the end line."""
    return rules.num_moves + 2 * len(rules.hand_sizes) + 1


class _NoMatchError(Exception):
    pass


@contextlib.contextmanager
def in_file(name: str) -> Iterator[None]:
    try:
        yield
    except _NoMatchError:
        raise BlukeError(f"{name} is empty: it holds no match") from None
    except BlukeError as error:
        raise BlukeError(f"{name}, {error}") from None


@contextlib.contextmanager
def _at_line(number: int) -> Iterator[None]:
    try:
        yield
    except BlukeError as error:
        raise BlukeError(f"line {number}: {error}") from None


def _numbered_lines(file: TextIO, first: int) -> Iterator[Numbered]:
    texts = iter(functools.partial(file.readline, MAX_LINE_CHARACTERS + 1), "")
    for number, text in enumerate(texts, start=first):
        try:
            line = _parse_line(text)
        except BlukeError:
            with _at_line(number):  # too slow to enter for every line
                raise
        if line is not None:
            yield number, line


@functools.lru_cache(1024)  # most lines are one of a few hundred moves
def _parse_line(whole: str) -> Line | None:
    # Files that were joined end to end keep each one's byte-order mark.
    if not (text := whole.strip().lstrip("\ufeff")):
        return None
    if len(whole) > MAX_LINE_CHARACTERS:
        raise BlukeError(f"a line may have at most {MAX_LINE_CHARACTERS:,} characters")
    try:
        line = json.loads(text, object_pairs_hook=_lower_case_keys, parse_float=_number)
    except BlukeError:
        raise
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "it is nested too deeply or holds too long a number")
        cut_short = not whole.endswith("\n") and text.startswith("{")
        raise BlukeError(
            f"{'the record is cut short' if cut_short else 'this is not JSON'}: {cause}"
        ) from None
    if not isinstance(line, dict):
        raise BlukeError("each line must be a JSON object")
    return line


def _lower_case_keys(pairs: list[tuple[str, Any]]) -> Line:
    line = {key.strip().lower(): value for key, value in pairs}
    if len(line) < len(pairs):
        raise BlukeError("a key is repeated")
    return line


def _number(text: str) -> float:
    """Some tools write every number with a point."""
    return int(number) if (number := float(text)).is_integer() else number


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _take_match(header: Numbered, lines: Iterator[Numbered]) -> ListedMatch:
    with _at_line(header[0]):
        blank = _read_header(header[1])
    body = [header]
    for numbered in itertools.islice(lines, most_lines(blank.game.rules)):
        if "format" in numbered[1]:
            break
        body.append(numbered)
        if "end" in numbered[1]:
            return ListedMatch(blank, body[1:])
    _replay(blank.game, body[1:])  # an earlier fault is the better thing to report
    raise BlukeError(f"line {body[-1][0]}: the record is cut short: its match has no end line")


def _read_header(line: Line) -> Record:
    if _word(line.get("format")) != FORMAT_NAME:
        raise BlukeError(f'a match must begin with a line that has "format": "{FORMAT_NAME}"')
    version = checked_integer("version", line.get("version"), 1, 10**9)
    if version > FORMAT_VERSION:
        raise BlukeError(
            f"the record is version {version}, newer than the {FORMAT_VERSION} this release reads"
        )
    options, seed = line.get("rules"), line.get("seed", 0)
    if not isinstance(options, dict):
        raise BlukeError("rules must be an object of rule options")
    rules = rules_with(None, {name: _word(value) for name, value in options.items()})
    seed = int(seed) if isinstance(seed, str) and seed.isdecimal() and len(seed) <= 20 else seed
    dealer = checked_integer("dealer", line.get("dealer"), 0, rules.num_players - 1)
    game = Game(rules, seed=checked_integer("seed", seed, 0, MAX_SEED), dealer=dealer)
    return Record(game, line.get("players", ()))


def _replay(blank: Game, body: list[Numbered]) -> Game:
    decks: list[list[int]] = []
    for (number, line), (_, following) in zip(body, [*body[1:], (0, {})], strict=False):
        if "hand" in line:
            with _at_line(number):
                decks.append(_read_deal(blank, len(decks), line, _word(following.get("deck")) == "cut"))

    game = Game(blank.rules, seed=blank.seed, dealer=blank.first_dealer, decks=decks)
    hands_dealt = 0
    for number, line in body:
        with _at_line(number):
            if "hand" in line:
                if len(game.score_sheet) < hands_dealt:
                    raise BlukeError(f"hand {hands_dealt} is not over: moves are missing")
                hands_dealt += 1
            elif "totals" in line or "end" in line:
                _check_result(game, line)
            elif len(game.score_sheet) == hands_dealt:
                raise BlukeError(
                    "the match is over" if game.is_over else f"hand {hands_dealt + 1} has no deal line"
                )
            else:
                _make_move(game, line)
    return game


def _read_deal(blank: Game, index: int, line: Line, is_cut: bool) -> list[int]:
    rules, hands, turned = blank.rules, line.get("cards"), line.get("turned")
    if index == len(rules.hand_sizes):
        raise BlukeError(f"the match has only {index} hands")
    if line["hand"] != index + 1:
        raise BlukeError(f"expected hand {index + 1}, not {line['hand']!r}")
    if not isinstance(hands, list) or not all(isinstance(hand, str) for hand in hands):
        raise BlukeError('cards must list each seat\'s cards as text, such as "AS 10H"')
    if turned is None and not rules.cut:
        raise BlukeError("the turned card is missing")
    cards = [[parse_action(card) for card in hand.replace(",", " ").split()] for hand in hands]
    turned = None if turned is None else parse_action(turned)
    return stacked_deck(rules, blank.seed, index, blank.first_dealer + index, cards, turned, is_cut)


def _make_move(game: Game, line: Line) -> None:
    if len(line.keys() & {"play", "bid", "deck"}) != 1:
        raise BlukeError("a move needs a seat and one of play, bid and deck")
    if "bid" in line:
        action = bid_action(checked_integer("bid", line["bid"], 1, MAX_HAND_SIZE))
    else:
        action = parse_action(line["play" if "play" in line else "deck"])
        if (action >= TAP) != ("deck" in line):
            raise BlukeError('write "deck" for a cut or tap, and "play" for a card')
    seat = checked_integer("seat", line.get("seat"), 0, game.rules.num_players - 1)
    if seat != game.to_act:
        raise BlukeError(f"illegal move: it is the turn of seat {game.to_act}, not seat {seat}")
    if action not in game.legal_actions:
        raise BlukeError(
            f"illegal move {action_name(action)} by seat {seat}: {why_illegal(game.view(seat), action)}"
        )
    game.apply(action)


def _check_result(game: Game, line: Line) -> None:
    if "end" in line:
        claimed_over = checked_choice("end", _word(line["end"]), ("finished", "unfinished")) == "finished"
        if claimed_over and not game.is_over:
            raise BlukeError("the record is cut short: the match is marked finished, but moves are missing")
    tricks = game.score_sheet[-1].tricks_won if game.score_sheet else ()
    for key, replayed in (("tricks", list(tricks)), ("totals", list(game.scores))):
        if line.get(key, replayed) != replayed:
            raise BlukeError(f"the record gives {key} {line[key]!r}, but its moves give {replayed}")
