"""What the pages draw. A frame is one moment at the table, built from views and from nothing else."""

from collections.abc import Iterator, Sequence
from typing import Any

from bluke_agents.play.narration import tell_draw, tell_move, tell_result
from bluke_agents.play.sitting import PERSON, Sitting
from bluke_agents.play.web.labels import card_label, short_names
from bluke_agents.players.base import Hint
from bluke_env import Game, PlayerView, Record
from bluke_env.engine.scoring import bid_made
from bluke_env.text.story import Move, at_the_start, moves_of
from bluke_env.text.table import display_names, result_text

Json = dict[str, Any]


def frame(views: Sequence[PlayerView], note: str, trick_winner: int | None = None) -> Json:
    """Shows the hands of `views`, and only the number of cards in the others."""
    view, hands = views[0], {each.seat: each.hand for each in views}
    played = [seat for seat, _ in view.plays]
    return {
        "note": note,
        "phase": view.phase,
        "to_act": view.to_act,
        "hand_number": view.hand_index + 1,
        "hand_size": view.hand_size,
        "turned_card": view.turned_card,
        "trump": view.trump,
        "trick": view.trick or view.last_trick,
        "trick_winner": view.to_act
        if trick_winner is None and view.plays and not view.trick
        else trick_winner,
        "seats": [
            {
                "cards": hands.get(seat),
                "held": view.hand_size - played.count(seat),
                "bid": view.bids[seat],
                "tricks": view.tricks_won[seat],
                "made": view.bids[seat] is not None and bid_made(view.bids[seat], view.tricks_won[seat]),
                "score": view.scores[seat],
                "deals": seat == view.dealer,
            }
            for seat in range(view.rules.num_players)
        ],
    }


def move_frame(move: Move, names: Sequence[str], seats: Sequence[int]) -> Json:
    note = tell_move(move, names, card_label) + (f" {tell_result(move.result, names)}" if move.result else "")
    return frame([move.after[seat] for seat in seats], note, move.trick_winner)


def match_summary(game: Game, names: Sequence[str]) -> Json:
    labels = short_names(names)
    columns = ("number", "hand_size", "bids", "tricks_won", "points", "totals")
    return {
        "names": names,
        "labels": labels,
        "hands": len(game.rules.hand_sizes),
        "sheet": [{column: getattr(hand, column) for column in columns} for hand in game.score_sheet],
        "result": result_text(game, labels) if game.is_over else None,
    }


def table_state(table: str, sitting: Sitting, moves: Sequence[Move] = ()) -> Json:
    """The person's view now, and the `moves` that led to it as they saw them."""
    game, labels = sitting.game, short_names(sitting.names)
    return match_summary(game, sitting.names) | {
        "id": table,
        "turn": len(game.actions),
        "legal_actions": sitting.view.legal_actions,
        "draw": tell_draw(game, labels, card_label),
        "frames": [move_frame(move, labels, [PERSON]) for move in moves],
        "now": frame([sitting.view], ""),
    }


def opinion(hint: Hint) -> Json:
    chances, values = [*hint.policy.items()], [*hint.values.items()]
    return {"action": hint.action, "policy": chances, "tricks": hint.tricks, "values": values}


def replay_of(record: Record) -> Json:
    """With every hand open. Each frame carries the move that is made from it, if one is."""
    names = display_names(record.players)
    return match_summary(record.game, names) | {"frames": [*_replay_frames(record.game, short_names(names))]}


def _replay_frames(game: Game, names: Sequence[str]) -> Iterator[Json]:
    seats, start = range(game.rules.num_players), at_the_start(game)
    current = frame([start.view(seat) for seat in seats], " ".join(tell_draw(game, names, card_label)))
    for turn, move in enumerate(moves_of(game)):
        if current["phase"] == "over":
            yield current
            current = frame(move.before, "A new hand is dealt.")
        yield current | {"turn": turn, "action": move.action}
        current = move_frame(move, names, seats)
    yield current
