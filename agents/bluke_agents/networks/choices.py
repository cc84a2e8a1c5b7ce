"""The choices open to a seat, and which of the network's outputs score each.

Each choice is scored by two outputs added together: one for the card or bid, and one for its role,
such as "cheapest winner in trumps", which all cards in that role share. The outputs after those forecast
the seat's tricks.
"""

from bluke_env.encoders.roles import ROLES_PER_SUIT, role_of
from bluke_env.encoders.slot_order import cards_in_play, slot_of, suit_order
from bluke_env.encoders.suits import first_suit, relabel_action
from bluke_env.engine.actions import TAP, bid_action
from bluke_env.engine.bits import count, lowest
from bluke_env.engine.cards import LOW_BLUKE, NUM_SUITS
from bluke_env.engine.jit import compiled
from bluke_env.engine.moves import legal_choices
from bluke_env.engine.state import BIDDING, CUTTING, Array, Table
from bluke_env.engine.tricks import tricks_left

MAX_CHOICES = 16  # 13 would do, but a softmax over less than a whole vector register is far slower
NO_ACTION = -1

NO_ROLE = TAP  # cards and bids take the outputs below this one
FIRST_ROLE = NO_ROLE + 1
NUM_SCORES = FIRST_ROLE + NUM_SUITS * ROLES_PER_SUIT
TRICK_COUNTS = MAX_CHOICES  # 0 to 13, padded likewise
NUM_OUTPUTS = NUM_SCORES + TRICK_COUNTS
NO_OUTPUT = NUM_OUTPUTS
OWN, ROLE, FORECAST = SCORER_KINDS = range(3)


@compiled
def has_choice(table: Table) -> bool:
    """Whether the move matters. The cut changes nobody's odds, so the network always taps."""
    return table.phase != CUTTING and count(legal_choices(table)) > 1


@compiled
def write_choices(table: Table, by_slot: bool, actions: Array, scorers: Array) -> None:
    """Fill `actions[choice]`, padded with `NO_ACTION`, and `scorers[kind, choice]`, padded with `NO_OUTPUT`.

    A card's own output is named as the network's input names the card: by slot, or by canonical id.
    """
    is_bidding, most_tricks = table.phase == BIDDING, tricks_left(table)
    for choice in range(MAX_CHOICES):
        is_bid = is_bidding and choice < table.hand_size
        actions[choice] = bid_action(choice + 1) if is_bid else NO_ACTION
        # A relative bid may take the score of a bid that is not open.
        scorers[OWN, choice] = bid_action(choice + 1) if is_bidding else NO_OUTPUT
        scorers[ROLE, choice] = NO_ROLE if is_bid else NO_OUTPUT
        scorers[FORECAST, choice] = NUM_SCORES + choice if choice <= most_tricks else NO_OUTPUT
    if is_bidding:
        return
    order, in_play, legal = (
        suit_order(table, table.seat),
        cards_in_play(table, table.seat),
        legal_choices(table),
    )
    for choice in range(count(legal)):
        card = lowest(legal)
        legal &= legal - 1
        actions[choice] = scorers[OWN, choice] = card
        scorers[ROLE, choice] = NO_ROLE
        if card < LOW_BLUKE:
            if by_slot:
                scorers[OWN, choice] = slot_of(card, in_play, order)
            else:
                scorers[OWN, choice] = relabel_action(card, first_suit(table, True))
            scorers[ROLE, choice] = FIRST_ROLE + role_of(table, card, order)
