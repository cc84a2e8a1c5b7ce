"""Writing records."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from bluke_env.disk import check_writable, replacing
from bluke_env.engine.actions import bid_of, is_bid, is_card
from bluke_env.files import PathLike
from bluke_env.game import Game
from bluke_env.record.format import FORMAT_NAME, FORMAT_VERSION, RECORDS, Record
from bluke_env.text.notation import action_name
from bluke_env.view import Play

Line = dict[str, Any]


def write_records(path: PathLike, matches: Game | Record | Iterable[Game | Record]) -> None:
    """Save one match or many. The file appears once all are written, and replaces only a record."""
    check_writable(path, RECORDS)
    with replacing(path) as file:
        for match in matches if isinstance(matches, Iterable) else [matches]:
            file.write(record_text(match if isinstance(match, Record) else Record(match)).encode())


def record_text(record: Record) -> str:
    return "".join(json.dumps(line) + "\n" for line in _lines(record))


def _lines(record: Record) -> Iterator[Line]:
    game, players = record.game, record.game.rules.num_players
    yield {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        "players": record.players,
        "rules": asdict(game.rules),
        "seed": str(game.seed),  # many JSON readers round 64-bit numbers
        "dealer": game.first_dealer,
    }
    actions = iter(game.actions)
    for hand in game.score_sheet:
        yield _deal_line(hand.number, [()] * players, hand.plays, hand.turned_card)
        yield from _move_lines(game, hand.dealer, hand.plays, actions)
        yield {"tricks": hand.tricks_won, "totals": hand.totals}
    if not game.is_over:
        view, held = game.view(0), [game.view(seat).hand for seat in range(players)]
        yield _deal_line(view.hand_index + 1, held, view.plays, view.turned_card)
        yield from _move_lines(game, view.dealer, view.plays, actions)
    yield {"end": "finished" if game.is_over else "unfinished", "totals": game.scores}


def _deal_line(number: int, held: Sequence[Sequence[int]], plays: Sequence[Play], turned: int | None) -> Line:
    dealt = ([*cards, *(card for who, card in plays if who == seat)] for seat, cards in enumerate(held))
    return {
        "hand": number,
        "cards": [" ".join(map(action_name, sorted(cards, reverse=True))) for cards in dealt],
        "turned": None if turned is None else action_name(turned),
    }


def _move_lines(game: Game, dealer: int, plays: Sequence[Play], actions: Iterator[int]) -> Iterator[Line]:
    """One hand's moves, taken from the front of `actions`."""
    players = game.rules.num_players
    bidders = [(dealer + 1 + steps) % players for steps in range(players)]
    seats = [*bidders[: game.rules.cut], *bidders, *(seat for seat, _ in plays)]
    for seat, action in zip(seats, actions, strict=False):
        if is_card(action):
            yield {"seat": seat, "play": action_name(action)}
        elif is_bid(action):
            yield {"seat": seat, "bid": bid_of(action)}
        else:
            yield {"seat": seat, "deck": action_name(action)}
