"""Entry points for one table. Python passes an array of one, which is far cheaper than a record."""

from bluke_env.engine.bits import count
from bluke_env.engine.cards import NO_CARD, NUM_CARDS
from bluke_env.engine.deal import deal, next_hand, opening_draw, shuffle, start_match
from bluke_env.engine.hidden import count_deals, deal_unseen, unseen_cards
from bluke_env.engine.jit import compiled
from bluke_env.engine.moves import apply_action, first_action, is_legal, legal_choices
from bluke_env.engine.rng import Seed, random_below, random_member
from bluke_env.engine.seats import seat_after
from bluke_env.engine.state import HAND_OVER, MATCH_OVER, Array, Table, TableArray

REFUSED = -1
HAND_ENDED = -2
NOBODY = -3


@compiled
def start(tables: TableArray, seed: Seed) -> None:
    start_match(tables[0], seed)


@compiled
def show_opening_draw(tables: TableArray, shown: Array) -> None:
    opening_draw(tables[0], shown)


@compiled
def shuffle_again(tables: TableArray) -> None:
    shuffle(tables[0])


@compiled
def deal_again(tables: TableArray) -> None:
    deal(tables[0])


@compiled
def leave_hand(tables: TableArray) -> None:
    next_hand(tables[0])


@compiled
def next_seat(tables: TableArray) -> int:
    return NOBODY if tables[0].phase == MATCH_OVER else tables[0].seat


@compiled
def legal(tables: TableArray) -> tuple[int, int]:
    return first_action(tables[0]), legal_choices(tables[0])


@compiled
def try_action(tables: TableArray, action: int) -> int:
    """Apply an action if it is legal. Returns the next seat, `HAND_ENDED` or `REFUSED`."""
    table = tables[0]
    if not is_legal(table, action):
        return REFUSED
    apply_action(table, action)
    return HAND_ENDED if table.phase == HAND_OVER else table.seat


@compiled
def apply_within_hand(tables: TableArray, actions: Array) -> int:
    """Apply actions while they are legal, short of the last one and of the hand's last. Returns how many."""
    table = tables[0]
    for index in range(len(actions) - 1):
        if table.play_count + 1 >= table.players * table.hand_size or not is_legal(table, actions[index]):
            return index
        apply_action(table, actions[index])
    return len(actions) - 1


@compiled
def redeal_unseen(tables: TableArray, seat: int, seed: Seed, odds: Array, deals: Array) -> None:
    """Replace all that `seat` cannot know: other hands, undealt cards and the decks to come."""
    table = tables[0]
    table.seed = table.rng = seed
    count_deals(table, seat, odds, deals)
    deal_unseen(table, seat, odds, deals)
    _stack_undealt(table, seat)


@compiled
def _stack_undealt(table: Table, seat: int) -> None:
    undealt = unseen_cards(table, seat)
    for steps in range(1, table.players):
        undealt &= ~table.hands[seat_after(table, seat, steps)]
    table.cut_depth = 1 + random_below(table, max(count(undealt) - 1, 0))
    for position in range(NUM_CARDS):
        table.deck[position] = NO_CARD
    top = table.players * table.hand_size
    for position in range(top, top + count(undealt)):
        card = random_member(table, undealt)
        table.deck[position] = card
        undealt ^= 1 << card
