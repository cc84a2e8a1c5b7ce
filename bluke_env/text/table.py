"""The table and the score sheet as plain text."""

from collections.abc import Iterable, Sequence

from bluke_env.engine.cards import LOW_BLUKE, NUM_RANKS, NUM_SUITS
from bluke_env.game import Game
from bluke_env.text.notation import RANK_NAMES, SUIT_NAMES, SUIT_SYMBOLS, action_name, as_typed
from bluke_env.view import Play, PlayerView

YOU = "You"


def display_names(names: Sequence[str]) -> list[str]:
    """Names that differ from each other, without the control characters that a terminal would obey."""
    names = ["".join(letter if letter.isprintable() else "?" for letter in name) for name in names]
    return [f"{name} {seat}" if names.count(name) > 1 else name for seat, name in enumerate(names)]


def does(name: str, verb: str) -> str:
    """`You bid`, but `player_0 bids`."""
    return f"{name} {verb}{'' if name == YOU else 's'}"


def table_text(game: Game, seat: int | None = None, names: Sequence[str] = ()) -> str:
    """The position from one seat, or with all hands open; the score sheet once the match is over."""
    names = names or [f"player_{each}" for each in range(game.rules.num_players)]
    if game.is_over:
        return f"{score_sheet_text(game, names)}\n{result_text(game, names)}"
    views = [game.view(each) for each in range(len(names))]
    view = views[0]
    rows = [["", "Bid", "Won", "Score", "Cards"]]
    for each, name in enumerate(names):
        label = f"{'>' if each == view.to_act else ' '} {name}{' (dealer)' * (each == view.dealer)}"
        hand = views[each].hand
        cards = hand_text(hand) if seat in (None, each) else f"({len(hand)} hidden)"
        rows.append(
            [label, str(view.bids[each] or "-"), str(view.tricks_won[each]), str(view.scores[each]), cards]
        )
    lines = [heading_text(view), _aligned(rows, left=(0, 4))]
    if view.last_trick:
        lines.append(f"Last trick: {trick_text(view.last_trick, names)}")
    if view.trick:
        lines.append(f"This trick: {trick_text(view.trick, names)}")
    assert view.to_act is not None
    return "\n".join(
        [*lines, f"{names[view.to_act]} to {'cut or tap' if view.phase == 'cut' else view.phase}"]
    )


def heading_text(view: PlayerView) -> str:
    cards = f"{view.hand_size} card{'s' * (view.hand_size > 1)}"
    heading = f"Hand {view.hand_index + 1} of {len(view.rules.hand_sizes)}, {cards} each"
    if view.turned_card is None:
        return f"{heading}. No card is turned yet."
    trump = "no trump" if view.trump is None else f"{SUIT_NAMES[view.trump]} are trump"
    return f"{heading}. Turned {as_typed(view.turned_card)}: {trump}."


def hand_text(cards: Sequence[int]) -> str:
    """Blukes first, then each suit from its highest card: `HB  ♠ A 10 3  ♦ K`."""
    cards = sorted(cards, reverse=True)
    groups = [" ".join(action_name(card) for card in cards if card >= LOW_BLUKE)]
    for suit in reversed(range(NUM_SUITS)):
        if ranks := [RANK_NAMES[card % NUM_RANKS] for card in cards if card // NUM_RANKS == suit]:
            groups.append(" ".join([SUIT_SYMBOLS[suit], *ranks]))
    return "  ".join(filter(None, groups))


def trick_text(plays: Iterable[Play], names: Sequence[str]) -> str:
    return ", ".join(f"{names[seat]} {as_typed(card)}" for seat, card in plays)


def score_sheet_text(game: Game, names: Sequence[str]) -> str:
    rows = [["Hand", "Cards", "Turned", *names], ["", "", "", *["won/bid pts total"] * len(names)]]
    for hand in game.score_sheet:
        entries = zip(hand.tricks_won, hand.bids, hand.points, hand.totals, strict=True)
        cells = [f"{won}/{bid} {points:+4} {total:5}" for won, bid, points, total in entries]
        rows.append([str(hand.number), str(hand.hand_size), as_typed(hand.turned_card), *cells])
    return _aligned(rows)


def result_text(game: Game, names: Sequence[str]) -> str:
    winners = " and ".join(names[seat] for seat in game.winners)
    outcome = f"{winners} share the win" if len(game.winners) > 1 else does(winners, "win")
    return f"{outcome} with {max(game.scores)}."


def _aligned(rows: Sequence[Sequence[str]], left: Sequence[int] = ()) -> str:
    """Rows in columns, right-aligned but for those in `left`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    specs = [f"{'<' if index in left else '>'}{width}" for index, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, specs)).rstrip() for row in rows)
