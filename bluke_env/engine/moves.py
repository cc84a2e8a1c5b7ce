"""Which actions are legal, and what each does.

The 69 actions do not fit one int64, so the legal ones are `first_action` plus each of `legal_choices`.
"""

from bluke_env.engine.actions import CUT, FIRST_BID, TAP, bid_of
from bluke_env.engine.bits import below, lowest, within
from bluke_env.engine.deal import turn_up, undealt_card
from bluke_env.engine.jit import compiled
from bluke_env.engine.rng import random_member
from bluke_env.engine.scoring import score_hand
from bluke_env.engine.seats import seat_after
from bluke_env.engine.state import BIDDING, CUTTING, HAND_OVER, MAX_PLAYERS, PLAYING, Table
from bluke_env.engine.tricks import play_card, playable_cards


@compiled
def first_action(table: Table) -> int:
    """The action that bit 0 of `legal_choices` stands for."""
    if table.phase == PLAYING:
        return 0
    return FIRST_BID if table.phase == BIDDING else TAP


@compiled
def legal_choices(table: Table) -> int:
    """The legal actions as a set, counted from `first_action`."""
    if table.phase == PLAYING:
        return playable_cards(table, table.hands[within(table.seat, MAX_PLAYERS)])
    if table.phase == BIDDING:
        return below(table.hand_size)
    return 0b11 if table.phase == CUTTING else 0


@compiled
def is_legal(table: Table, action: int) -> bool:
    choice = action - first_action(table)
    return 0 <= choice < 63 and legal_choices(table) >> choice & 1 == 1


@compiled
def lowest_legal_action(table: Table) -> int:
    """The only one, where the move is forced."""
    return first_action(table) + lowest(legal_choices(table))


@compiled
def random_action(table: Table) -> int:
    return first_action(table) + random_member(table, legal_choices(table))


@compiled
def apply_action(table: Table, action: int) -> None:
    """Make a legal move. The last card of a hand scores it and leaves the table in `HAND_OVER`."""
    table.move_count += 1
    if table.phase == PLAYING:
        play_card(table, action)
        if table.phase == HAND_OVER:
            score_hand(table)
    elif table.phase == BIDDING:
        _place_bid(table, bid_of(action))
    else:
        turn_up(table, undealt_card(table, table.cut_depth if action == CUT else 0))


@compiled
def _place_bid(table: Table, bid: int) -> None:
    table.bids[within(table.seat, MAX_PLAYERS)] = bid
    if table.seat == table.dealer:
        table.phase = PLAYING
    table.seat = seat_after(table, table.seat, 1)
