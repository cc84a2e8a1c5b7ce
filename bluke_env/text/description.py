"""A seat's view in plain sentences, for a person or a language model."""

from collections.abc import Iterable

from bluke_env.text.notation import SUIT_NAMES, action_name
from bluke_env.view import PlayerView, checked_view

_TASKS = {"cut": "cut or tap", "bid": "bid", "play": "play"}


def describe(view: PlayerView) -> str:
    """All that the seat knows, with cards and moves as `action_name` writes them."""
    view = checked_view(view)
    players = view.rules.num_players
    lines = [
        f"You are seat {view.seat} of {players} players; turns go in rising order of seats, from 0.",
        f"Hand {view.hand_index + 1} of {len(view.rules.hand_sizes)}, with {view.hand_size} "
        f"card{'s' * (view.hand_size > 1)} each. Seat {view.dealer} deals.",
        _trump(view),
        *(_standing(view, seat) for seat in range(players)),
        *_tricks(view),
        f"Your cards: {_names(reversed(view.hand)) or 'none'}.",
        _turn(view),
    ]
    return "\n".join(lines)


def _names(actions: Iterable[int]) -> str:
    return ", ".join(map(action_name, actions))


def _trump(view: PlayerView) -> str:
    if view.turned_card is None:
        return "No card is turned yet."
    trump = "there is no trump" if view.trump is None else f"{SUIT_NAMES[view.trump]} are trump"
    return f"The turned card is {action_name(view.turned_card)}, so {trump}."


def _standing(view: PlayerView, seat: int) -> str:
    bid = view.bids[seat]
    progress = "no bid yet" if bid is None else f"tricks bid: {bid}, tricks won: {view.tricks_won[seat]}"
    return f"Seat {seat}{' (you)' * (seat == view.seat)}: score {view.scores[seat]}, {progress}."


def _tricks(view: PlayerView) -> list[str]:
    players, lines = view.rules.num_players, []
    for number, start in enumerate(range(0, len(view.plays), players), start=1):
        trick = view.plays[start : start + players]
        plays = ", ".join(f"seat {seat} {action_name(card)}" for seat, card in trick)
        lines.append(f"Trick {number}{' so far' * (len(trick) < players)}: {plays}.")
    if view.trick and view.led_suit is not None:
        lines.append(f"The suit to follow is {SUIT_NAMES[view.led_suit]}.")
    return lines


def _turn(view: PlayerView) -> str:
    if view.to_act is None:
        return "The match is over."
    if view.to_act != view.seat:
        return f"Seat {view.to_act} is to {_TASKS[view.phase]}."
    moves = reversed(view.legal_actions) if view.phase == "play" else view.legal_actions
    return f"You are to {_TASKS[view.phase]}. Legal moves: {_names(moves)}."
