"""Writing records."""

import functools
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from operator import itemgetter
from typing import Any

from bluke_env.disk import check_writable, replacing
from bluke_env.engine.actions import NUM_ACTIONS, bid_of, is_bid, is_card
from bluke_env.engine.cards import NUM_CARDS
from bluke_env.engine.state import MAX_PLAYERS
from bluke_env.files import PathLike
from bluke_env.game import Game
from bluke_env.record.format import FORMAT_NAME, FORMAT_VERSION, RECORDS, Record
from bluke_env.rules import Rules
from bluke_env.text.notation import action_name
from bluke_env.view import Play


def write_records(path: PathLike, matches: Game | Record | Iterable[Game | Record]) -> None:
    """Save one match or many. The file appears once all are written, and replaces only a record."""
    check_writable(path, RECORDS)
    with replacing(path) as file:
        for match in matches if isinstance(matches, Iterable) else [matches]:
            file.write(record_text(match if isinstance(match, Record) else Record(match)).encode())


def record_text(record: Record) -> str:
    return "".join(_lines(record))


def _lines(record: Record) -> Iterator[str]:
    game, players = record.game, record.game.rules.num_players
    yield _line(
        format=FORMAT_NAME,
        version=FORMAT_VERSION,
        players=record.players,
        rules=_rule_options(game.rules),
        seed=str(game.seed),  # many JSON readers round 64-bit numbers
        dealer=game.first_dealer,
    )
    actions, made = game.actions, 0
    before_play = players + game.rules.cut
    for hand in game.score_sheet:
        yield _deal_line(hand.number, hand.hand_size, hand.plays, hand.turned_card)
        yield _move_lines(game.rules, hand.dealer, actions[made : made + before_play], hand.plays)
        yield f'{{"tricks": {[*hand.tricks_won]}, "totals": {[*hand.totals]}}}\n'
        made += before_play + len(hand.plays)
    if not game.is_over:
        view = game.view(0)
        held = [(seat, card) for seat in range(players) for card in game.view(seat).hand]
        yield _deal_line(view.hand_index + 1, view.hand_size, [*held, *view.plays], view.turned_card)
        yield _move_lines(game.rules, view.dealer, actions[made : made + before_play], view.plays)
    yield _line(end="finished" if game.is_over else "unfinished", totals=game.scores)


def _line(**content: Any) -> str:
    return json.dumps(content) + "\n"


def _deal_line(number: int, size: int, dealt: Sequence[Play], turned: int | None) -> str:
    hands: list[list[str]] = [[] for _ in range(len(dealt) // size)]
    for seat, card in sorted(dealt, key=itemgetter(1), reverse=True):
        hands[seat].append(_NAMES[card])
    cards = '", "'.join(map(" ".join, hands))
    turned_text = "null" if turned is None else f'"{_NAMES[turned]}"'
    return f'{{"hand": {number}, "cards": ["{cards}"], "turned": {turned_text}}}\n'


def _move_lines(rules: Rules, dealer: int, before_play: Sequence[int], plays: Sequence[Play]) -> str:
    bidders = [(dealer + 1 + steps) % rules.num_players for steps in range(rules.num_players)]
    moves = [*zip([*bidders[: rules.cut], *bidders], before_play, strict=False), *plays]
    return "".join([_MOVE_LINES[seat][action] for seat, action in moves])


def _move_line(seat: int, action: int) -> str:
    if is_bid(action):
        return _line(seat=seat, bid=bid_of(action))
    return _line(seat=seat, **{"play" if is_card(action) else "deck": action_name(action)})


# A large evaluation writes millions of lines, of which few differ.
_NAMES = [action_name(card) for card in range(NUM_CARDS)]
_MOVE_LINES = [[_move_line(seat, action) for action in range(NUM_ACTIONS)] for seat in range(MAX_PLAYERS)]
_rule_options = functools.lru_cache(asdict)
