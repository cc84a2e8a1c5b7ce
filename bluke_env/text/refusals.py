"""Saying, in a player's terms, which rule a refused move breaks. The engine has done the refusing."""

from bluke_env.engine.actions import is_bid, is_card
from bluke_env.engine.cards import LOW_BLUKE
from bluke_env.errors import IllegalActionError
from bluke_env.text.notation import SUIT_NAMES, CardName, action_name, as_typed
from bluke_env.view import PlayerView


def checked_move(action: int, view: PlayerView) -> int:
    """The action if it is legal. The error writes cards as prompts do."""
    if action not in view.legal_actions:
        cause = why_illegal(view, action, action_name)
        raise IllegalActionError(f"{action_name(action)} is not legal: {cause}")
    return int(action)


def why_illegal(view: PlayerView, action: int, card_name: CardName = as_typed) -> str:
    """For an action that is not among `view.legal_actions`."""
    if view.phase == "over":
        return "the match is over"
    if view.to_act != view.seat:
        return "it is another player's turn"
    if view.phase == "cut":
        return "the deck must be cut or tapped first"
    if view.phase == "bid":
        return bidding_rule(view)
    if not is_card(action):
        return f"the {'bidding' if is_bid(action) else 'cut'} is over, and a card must be played"
    if action not in view.hand:
        return f"{card_name(action)} is not in the hand"
    assert view.led_suit is not None
    suit = SUIT_NAMES[view.led_suit]
    lead = (
        f"a led Bluke calls for trump, which is {suit}"
        if view.trick[0][1] >= LOW_BLUKE
        else f"{suit} were led"
    )
    allowed = " ".join(map(card_name, reversed(view.legal_actions)))
    return f"{lead}, and a player who can must follow suit or play a Bluke: {allowed}"


def bidding_rule(view: PlayerView) -> str:
    return f"everyone bids from 1 to the size of the hand, {view.hand_size}; there is no pass and no bid of 0"
