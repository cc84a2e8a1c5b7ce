"""From the hands that a record lists back to a deck that deals them."""

from collections.abc import Sequence

from bluke_env.engine.single import shuffle_again
from bluke_env.errors import BlukeError
from bluke_env.rules import Rules, blank_table
from bluke_env.text.notation import action_name


def stacked_deck(
    rules: Rules,
    seed: int,
    hand_index: int,
    dealer: int,
    hands: Sequence[Sequence[int]],
    turned: int | None,
    is_cut: bool,
) -> list[int]:
    """A deck that deals `hands`, by seat, and turns up `turned`. The rest lies as the seed has it."""
    size, players = rules.hand_sizes[hand_index], rules.num_players
    if len(hands) != players or any(len(hand) != size for hand in hands):
        raise BlukeError(f"hand {hand_index + 1} must deal {size} cards to each of {players} players")
    in_turn = [hands[(dealer + 1 + steps) % players] for steps in range(players)]
    dealt = [hand[index] for index in range(size) for hand in in_turn]
    _check_cards([*dealt, *([] if turned is None else [turned])], rules)

    table = blank_table(rules)
    table["seed"], table["hand_index"] = seed, hand_index
    shuffle_again(table)
    undealt = [card for card in table["deck"][0, : len(rules.deck)].tolist() if card not in dealt]
    if turned is not None:
        undealt.remove(turned)
        undealt.insert(table["cut_depth"][0] if is_cut else 0, turned)
    return dealt + undealt


def _check_cards(cards: Sequence[int], rules: Rules) -> None:
    unused = set(rules.deck)
    for card in cards:
        if card not in unused:
            raise BlukeError(
                f"{action_name(card)} {'appears twice' if card in rules.deck else 'is not in the deck'}"
            )
        unused.remove(card)
