"""What happens at the table, in sentences."""

from collections.abc import Callable, Sequence

from bluke_env import Game, HandResult, action_name
from bluke_env.engine.actions import CUT, TAP, bid_of, is_bid
from bluke_env.engine.scoring import bid_made
from bluke_env.text.notation import SUIT_NAMES
from bluke_env.text.story import Move
from bluke_env.text.table import does

CardName = Callable[[int], str]


def as_typed(card: int) -> str:
    return action_name(card, symbols=True)


def tell_draw(game: Game, names: Sequence[str], card_name: CardName = as_typed) -> list[str]:
    first, *later = (
        ", ".join(f"{names[seat]} {card_name(card)}" for seat, card in cards.items())
        for cards in game.opening_draw
    )
    dealer, scorekeeper = names[game.first_dealer], names[game.view(0).scorekeeper]
    return [
        f"The draw: {first}.",
        *(f"Those tied draw again: {cards}." for cards in later),
        f"{does(dealer, 'deal')} first. {does(scorekeeper, 'keep')} the score.",
    ]


def tell_move(move: Move, names: Sequence[str], card_name: CardName = as_typed) -> str:
    name, view = names[move.seat], move.after[0]
    if move.action >= TAP:
        assert view.turned_card is not None
        trump = "no trump" if view.trump is None else f"{SUIT_NAMES[view.trump]} are trump"
        turned = f"{does(names[view.dealer], 'turn')} up {card_name(view.turned_card)}"
        return f"{does(name, 'cut' if move.action == CUT else 'tap')} the deck. {turned}: {trump}."
    if is_bid(move.action):
        return f"{does(name, 'bid')} {bid_of(move.action)}."
    played = f"{does(name, 'play' if move.before[0].trick else 'lead')} {card_name(move.action)}."
    return (
        played
        if move.trick_winner is None
        else f"{played} {does(names[move.trick_winner], 'take')} the trick."
    )


def tell_result(result: HandResult, names: Sequence[str]) -> str:
    entries = zip(names, result.tricks_won, result.bids, result.points, strict=True)
    told = (
        f"{name} {'made' if bid_made(bid, won) else 'missed'} {bid} ({points:+})"
        for name, won, bid, points in entries
    )
    return f"Hand {result.number}: {', '.join(told)}."
