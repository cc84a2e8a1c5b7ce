"""A legal card's role, such as "cheapest winner in trumps". Networks score all cards in a role alike."""

from bluke_env.encoders.slot_order import SuitOrder, place_of, suit_order
from bluke_env.encoders.suits import first_suit, relabel_action
from bluke_env.engine.actions import NUM_ACTIONS
from bluke_env.engine.bits import lowest
from bluke_env.engine.cards import LOW_BLUKE, NUM_SUITS, cards_above, suit_cards, suit_of
from bluke_env.engine.hidden import unseen_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.moves import first_action, is_legal
from bluke_env.engine.state import BIDDING, Array, Table, TableArray
from bluke_env.engine.tricks import winning_cards

ROLES_PER_SUIT = 24
# After the roles of suited cards. A Bluke, the tap and the cut are plain.
PLAIN_ROLE, BID_ROLE, SHORTFALL_BID_ROLE = (NUM_SUITS * ROLES_PER_SUIT + kind for kind in range(3))
ILLEGAL_ROLE = -1


@compiled
def role_of(table: Table, card: int, order: SuitOrder) -> int:
    """Of a suited card that the seat to act may play."""
    held = table.hands[table.seat] & suit_cards(suit_of(card))
    winners = held & winning_cards(table) if table.trick_size else 0
    is_lowest, is_highest = card == lowest(held), not held & cards_above(card)
    is_master = not unseen_cards(table, table.seat) & cards_above(card)
    winning = (winners >> card & 1) + (card == lowest(winners))  # 2 for the cheapest winner
    within_suit = is_lowest + 2 * is_highest + 4 * is_master + 8 * winning
    return ROLES_PER_SUIT * place_of(suit_of(card), order) + within_suit


@compiled
def fill_action_roles(tables: TableArray, canonical: bool, roles: Array) -> None:
    """Set `roles[row, action]` for each legal action."""
    for row in range(len(tables)):
        table = tables[row]
        order, first = suit_order(table, table.seat), first_suit(table, canonical)
        other_role = BID_ROLE + table.shortfall_penalty if table.phase == BIDDING else PLAIN_ROLE
        for action in range(first_action(table), NUM_ACTIONS):
            if is_legal(table, action):
                role = role_of(table, action, order) if action < LOW_BLUKE else other_role
                roles[row, relabel_action(action, first)] = role
