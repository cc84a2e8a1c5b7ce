"""What happens at the table, in sentences."""

from collections.abc import Sequence

from bluke_env import Game, HandResult
from bluke_env.engine.actions import CUT, TAP, bid_of, is_bid
from bluke_env.engine.scoring import bid_made
from bluke_env.text.notation import SUIT_NAMES, CardName, as_typed
from bluke_env.text.story import Move, at_the_start
from bluke_env.text.table import does


def tell_draw(game: Game, names: Sequence[str], card_name: CardName = as_typed) -> list[str]:
    if not _follows_from_its_seed(game):
        return [f"{does(names[game.first_dealer], 'deal')} first."]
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


def _follows_from_its_seed(game: Game) -> bool:
    """A record holds no draw. Only a seed that gives its dealer and its cards tells what was drawn."""
    return Game(game.rules, seed=game.seed).view(0) == at_the_start(game).view(0)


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
