"""Entry points for many tables. `rows` picks the tables that a call concerns."""

from bluke_env.engine.bits import unsigned
from bluke_env.engine.deal import deal, next_hand, stack_deck, start_match
from bluke_env.engine.hidden import conceal
from bluke_env.engine.jit import compiled
from bluke_env.engine.memory import TABLES_AHEAD, prefetch, put_table
from bluke_env.engine.moves import apply_action, is_legal, lowest_legal_action, random_action
from bluke_env.engine.rng import AGENTS_STREAM, next_match_seed, substream
from bluke_env.engine.state import MATCH_OVER, PLAYING, Array, TableArray


@compiled
def start_matches(tables: TableArray, rows: Array, seeds: Array) -> None:
    for index in range(len(rows)):
        start_match(tables[rows[index]], seeds[index])


@compiled
def start_next_matches(tables: TableArray, rows: Array) -> None:
    for row in rows:
        start_match(tables[row], next_match_seed(tables[row].seed))


@compiled
def skip_hands(tables: TableArray, rows: Array, hands: Array) -> None:
    for index in range(len(rows)):
        table = tables[rows[index]]
        for _ in range(hands[index]):
            table.move_count += table.asks_for_cut + table.players * (1 + table.hand_size)
            next_hand(table)


@compiled
def deal_decks(tables: TableArray, rows: Array, decks: Array) -> None:
    for index in range(len(rows)):
        stack_deck(tables[rows[index]], decks[index])
        deal(tables[rows[index]])


@compiled
def fill_seats(tables: TableArray, rows: Array, seats: Array) -> None:
    for index in range(len(rows)):
        seats[index] = tables[rows[index]].seat


@compiled
def first_illegal(tables: TableArray, rows: Array, actions: Array) -> int:
    """The index of the first illegal action, or -1."""
    for index in range(len(rows)):
        prefetch(tables, rows[index] + TABLES_AHEAD, 1)
        if not is_legal(tables[unsigned(rows[index])], actions[index]):
            return index
    return -1


@compiled
def replace_illegal(tables: TableArray, rows: Array, actions: Array, replaced: Array) -> None:
    for index in range(len(rows)):
        replaced[index] = not is_legal(tables[rows[index]], actions[index])
        if replaced[index]:
            actions[index] = lowest_legal_action(tables[rows[index]])


@compiled
def apply_actions(tables: TableArray, rows: Array, actions: Array) -> None:
    for index in range(len(rows)):
        apply_action(tables[rows[index]], actions[index])


@compiled
def fill_random_actions(tables: TableArray, actions: Array) -> None:
    for row in range(len(tables)):
        prefetch(tables, row + TABLES_AHEAD, 1)
        actions[row] = random_action(tables[row])


@compiled
def copy_views(tables: TableArray, rows: Array, views: TableArray) -> None:
    """The view of the seat to act, each with a random stream of its own for the agent to draw on."""
    for index in range(len(rows)):
        table = tables[rows[index]]
        put_table(views, index, table)
        conceal(views[index], table.seat)
        views[index].rng = substream(substream(table.seed, AGENTS_STREAM), table.move_count)


@compiled
def play_random_matches(tables: TableArray, seeds: Array) -> int:
    """Deal and play a whole match for each seed on the first table. Returns the moves made."""
    table = tables[0]
    moves = 0
    for seed in seeds:
        start_match(table, seed)
        while table.phase != MATCH_OVER:
            # Within a loop for one phase, the compiler drops the code of the others.
            while table.phase < PLAYING:
                apply_action(table, random_action(table))
            while table.phase == PLAYING:
                apply_action(table, random_action(table))
            next_hand(table)
        moves += table.move_count
    return moves
