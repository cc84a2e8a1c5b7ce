"""Checking the arrays that a caller gives to a batch, since compiled code trusts them."""

from functools import partial
from typing import Any

import numpy as np

from bluke_env.encoders.suits import canonical_view, fill_plain_actions
from bluke_env.engine.actions import NUM_ACTIONS
from bluke_env.engine.batch import first_illegal, replace_illegal
from bluke_env.engine.bits import members
from bluke_env.engine.cards import NO_CARD, NUM_CARDS
from bluke_env.engine.deal import awaits_first_move
from bluke_env.engine.jit import compiled
from bluke_env.engine.scoring import MAX_SCORE
from bluke_env.engine.state import MATCH_OVER, MAX_PLAYERS, Array, TableArray
from bluke_env.envs.options import Options, warn_of_substitution
from bluke_env.envs.tables import Tables, checked_actions
from bluke_env.envs.workers import Workers
from bluke_env.errors import BlukeError, IllegalActionError
from bluke_env.game import illegal_action, rules_with
from bluke_env.rules import Rules
from bluke_env.text.notation import describe_actions
from bluke_env.view import view_of


class ActionChecker:
    """Refuses illegal actions or, if the options say so, replaces and counts them."""

    def __init__(self, tables: Tables, options: Options, workers: Workers) -> None:
        self._tables, self._options, self._workers = tables, options, workers
        self.substitutions = np.zeros(len(tables), np.int64)
        self._has_warned = False

    def plain_legal_actions(self, rows: Array, given: Any) -> Array:
        records, canonical = self._tables.records, self._options.canonical_suits
        plain = actions = checked_actions(given, len(rows))
        if canonical:
            plain = np.empty_like(actions)
            fill_plain_actions(records, rows, actions, plain)
        if max(self._workers.split(partial(first_illegal, records), rows, plain)) < 0:
            return plain
        refused = [first_illegal(records, rows, plain)]
        if self._options.substitutes_illegal:
            is_over = records["phase"][rows] == MATCH_OVER
            refused = np.flatnonzero((actions < 0) | (actions >= NUM_ACTIONS) | is_over).tolist()
            if not refused:
                return self._substitute(rows, plain.copy())
        row, action = rows[min(refused)], actions[min(refused)]
        if records["phase"][row] == MATCH_OVER:
            raise IllegalActionError(
                f"table {row}: the match is over; leave it out with step(rows=...), or call reset(rows=...)"
            )
        view = view_of(records[row:], int(records["seat"][row]))
        legal = (canonical_view(view) if canonical else view).legal_actions
        raise illegal_action(view.seat, action, legal, f"table {row}: ")

    def _substitute(self, rows: Array, actions: Array) -> Array:
        if not self._has_warned:
            warn_of_substitution()
            self._has_warned = True
        replaced = np.empty(len(rows), np.bool_)
        replace_illegal(self._tables.records, rows, actions, replaced)
        self.substitutions[rows] += replaced
        return actions


def checked_rules(rules: Any, changes: dict[str, Any]) -> list[Rules]:
    """The rules that the tables take in turn, each changed by the rule options given as keywords."""
    counts = changes.get("num_players")
    if isinstance(counts, list | tuple) and counts:
        if not isinstance(rules, Rules | None):
            raise BlukeError("with a list for num_players, rules must be one Rules object")
        return [rules_with(rules, changes | {"num_players": count}) for count in counts]
    if rules is None:
        return [rules_with(None, changes)]
    listed = rules if isinstance(rules, list | tuple) and rules else [rules]
    for each in listed:
        if not isinstance(each, Rules):
            raise BlukeError(f"rules must be a Rules object or a list of them, not {each!r}")
    return [rules_with(each, changes) for each in listed]


def checked_decks(decks: Any, tables: TableArray, rows: Array) -> Array:
    """An order of its own cards for each table, none of which has made a move in its hand."""
    array = _integers("decks", decks)
    if array.shape != (len(rows), NUM_CARDS):
        raise BlukeError(
            f"decks must have shape ({len(rows)}, {NUM_CARDS}), a row for each table, not {array.shape}"
        )
    if (strays := array[(array < NO_CARD) | (array >= NUM_CARDS)]).size:
        raise BlukeError(f"decks must hold card ids from 0 to {NUM_CARDS - 1}, or -1, not {strays[0]}")
    if (index := _first_under_way(tables, rows)) >= 0:
        raise BlukeError(f"table {rows[index]} can be redealt only before the first move of a hand")
    index, wrong = _first_wrong_deck(tables, rows, array)
    if wrong:
        raise BlukeError(
            f"table {rows[index]}: decks[{index}] must list each of the table's cards once, "
            f"but lacks or repeats {describe_actions(members(wrong))}"
        )
    return array


def checked_rows(rows: Any, count: int) -> Array:
    array = _integers("rows", rows)
    if array.ndim != 1 or not _rises_within(array, count):
        raise BlukeError(f"rows must list tables from 0 to {count - 1:,} in rising order, each at most once")
    return array


def checked_seats(seats: Any, tables: TableArray, rows: Array) -> Array:
    array = _one_for_each("seats", seats, len(rows))
    if (index := _first_absent(tables, rows, array)) >= 0:
        raise BlukeError(f"table {rows[index]} has no seat {array[index]}")
    return array


def checked_buffer(out: Any, shape: tuple[int, ...], dtype: Any) -> Array:
    """`out`, or a new array if it is None."""
    if out is None:
        return np.empty(shape, dtype)
    if not (isinstance(out, np.ndarray) and (out.shape, out.dtype) == (shape, dtype) and out.flags.carray):
        raise BlukeError(f"out must be a writable, contiguous {np.dtype(dtype)} array of shape {shape}")
    return out


def checked_progress(hands_played: Any, limits: Array, scores: Any, players: Array) -> tuple[Array, Array]:
    """Hands played under each table's limit, and `scores[table, seat]` with 0 for the unused seats."""
    hands = _one_for_each("hands_played", hands_played, len(limits))
    if (refused := np.flatnonzero((hands < 0) | (hands >= limits))).size:
        raise BlukeError(
            f"hands_played must be from 0 to {limits[refused[0]] - 1}, which leaves a move to ask for, "
            f"not {hands[refused[0]]}"
        )
    padded = np.zeros((len(hands), MAX_PLAYERS), np.int64)
    if scores is not None:
        given = _integers("scores", scores)
        fits = given.ndim == 2 and len(given) == len(hands)
        if not (fits and players.max(initial=0) <= given.shape[1] <= MAX_PLAYERS):
            raise BlukeError(
                f"scores must have a row for each table and a column for each seat: {given.shape}"
            )
        if ((given < -MAX_SCORE) | (given > MAX_SCORE)).any():
            raise BlukeError(f"scores must be from {-MAX_SCORE:,} to {MAX_SCORE:,}")
        padded[:, : given.shape[1]] = given
    return hands, padded * (np.arange(MAX_PLAYERS) < players[:, None])


def _one_for_each(name: str, values: Any, count: int) -> Array:
    array = _integers(name, values)
    if array.ndim == 0:
        return np.full(count, array)
    if array.shape != (count,):
        raise BlukeError(
            f"{name} must be one number, or {count}, one for each table, not shape {array.shape}"
        )
    return array


def _integers(name: str, values: Any) -> Array:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError) as error:
        raise BlukeError(f"{name} must be an array of integers: {error}") from None
    if array.dtype.kind not in "iu" and array.size:
        raise BlukeError(f"{name} must be integers, not {array.dtype}")
    if array.dtype == np.uint64 and array.max(initial=0) >= 2**63:  # it would wrap to a negative number
        raise BlukeError(f"{name} cannot hold {array.max()}")
    return np.array(array, np.int64, order="C")


@compiled
def _rises_within(rows: Array, count: int) -> bool:
    last = -1
    for row in rows:
        if row <= last:
            return False
        last = row
    return last < count


@compiled
def _first_under_way(tables: TableArray, rows: Array) -> int:
    for index in range(len(rows)):
        if not awaits_first_move(tables[rows[index]]):
            return index
    return -1


@compiled
def _first_wrong_deck(tables: TableArray, rows: Array, decks: Array) -> tuple[int, int]:
    """Its index, and the table's cards that it lacks or repeats: none if every deck is right."""
    for index in range(len(rows)):
        wrong = tables[rows[index]].full_deck & ~_listed_once(decks[index])
        if wrong:
            return index, wrong
    return -1, 0


@compiled
def _listed_once(cards: Array) -> int:
    listed = repeated = 0
    for card in cards:
        if card != NO_CARD:
            repeated |= listed & 1 << card
            listed |= 1 << card
    return listed & ~repeated


@compiled
def _first_absent(tables: TableArray, rows: Array, seats: Array) -> int:
    for index in range(len(rows)):
        if not 0 <= seats[index] < tables[rows[index]].players:
            return index
    return -1
