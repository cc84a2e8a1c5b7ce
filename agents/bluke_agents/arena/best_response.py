"""The exact best response to an agent, in a two-player game of one hand on a small deck.

The whole tree is built a move at a time as arrays of tables, once for each turned card, and then folded
back. Seat 1 deals; the agent plays both seats, and the figure is the mean of the two responses.
"""

import inspect
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bluke_agents.agent import checked_probabilities
from bluke_agents.specs import make_agent
from bluke_env import BlukeError, Game, PlayerView, Rules
from bluke_env.kernel import (
    NUM_ACTIONS,
    Array,
    TableArray,
    apply_actions,
    copy_table,
    fill_masks,
    rules_with,
    view_of,
)

MAX_HISTORIES = 20_000_000


@dataclass(frozen=True)
class _Level:
    """The moves out of one depth of the tree. Each array has an entry for every move."""

    parents: Array
    seats: Array
    actions: Array
    information_sets: Array  # the same for nodes that the mover cannot tell apart
    chances: Array  # that the agent makes the move


def exploitability(
    agent: Any, rules: Rules | None = None, advance: Callable[[], None] = lambda: None, **options: Any
) -> float:
    """The margin a hand that the best response gains. It is half of OpenSpiel's NashConv.

    `agent` is a spec or has `probabilities(view)`. `options` are the rule options, with 2 players by default.
    """
    rules = rules_with(rules, options if rules else {"num_players": 2} | options)
    if inspect.isclass(agent) or not hasattr(agent, "probabilities"):
        agent = make_agent(agent)
    _check(agent, rules)
    total = 0.0
    for turned in rules.deck:
        roots = np.concatenate([copy_table(game) for game in _deals(rules, turned)])
        levels, margins = _unfold(roots, agent, rules)
        total += (_best_response(levels, margins, 0) + _best_response(levels, -margins, 1)) / 2 / len(roots)
        advance()
    return total / len(rules.deck)


def _check(agent: Any, rules: Rules) -> None:
    if rules.num_players != 2 or len(rules.hand_sizes) != 1 or rules.cut:
        raise BlukeError("an exact best response needs 2 players, one hand and no cut")
    cards, size = len(rules.deck), rules.hand_sizes[0]
    deals = cards * math.comb(cards - 1, size) * math.comb(cards - 1 - size, size)
    if (histories := deals * (size * math.factorial(size)) ** 2) > MAX_HISTORIES:
        raise BlukeError(
            f"this game has up to {histories:,} histories, and the limit is {MAX_HISTORIES:,}: "
            "choose a smaller hand or fewer ranks_per_suit"
        )
    if not hasattr(agent, "probabilities"):
        raise BlukeError("an exact best response needs an agent with a method probabilities(view)")
    if hasattr(agent, "new_match"):
        raise BlukeError("an exact best response plays no matches, so it cannot seat an agent with new_match")


def _deals(rules: Rules, turned: int) -> Iterator[Game]:
    size, cards = rules.hand_sizes[0], [card for card in rules.deck if card != turned]
    for first in itertools.combinations(cards, size):
        rest = [card for card in cards if card not in first]
        for second in itertools.combinations(rest, size):
            dealt = itertools.chain(*zip(first, second, strict=True))
            deck = [*dealt, turned, *(card for card in rest if card not in second)]
            yield Game(rules, seed=0, dealer=1, decks=[deck])


def _unfold(tables: TableArray, agent: Any, rules: Rules) -> tuple[list[_Level], Array]:
    """Every level of the tree, and seat 0's margin at each leaf."""
    levels = []
    public = np.zeros(len(tables), np.int64)  # the same for nodes that the same moves led to
    for _ in range(rules.num_moves):
        seats = tables["seat"].astype(np.int64)
        masks = np.empty((len(tables), NUM_ACTIONS), np.int8)
        fill_masks(tables, np.arange(len(tables)), seats, False, masks)
        hands = np.unique(tables["hands"][np.arange(len(tables)), seats], return_inverse=True)[1]
        _, examples, sets = np.unique(public * len(tables) + hands, return_index=True, return_inverse=True)
        policy = np.array([_policy(agent, view_of(tables[row:], int(seats[row]), rules)) for row in examples])

        parents, actions = map(np.ascontiguousarray, np.nonzero(masks))
        levels.append(_Level(parents, seats[parents], actions, sets[parents], policy[sets[parents], actions]))
        tables = tables[parents]
        apply_actions(tables, np.arange(len(tables)), actions)
        public = np.unique(public[parents] * NUM_ACTIONS + actions, return_inverse=True)[1]
    return levels, (tables["scores"][:, 0] - tables["scores"][:, 1]).astype(np.float64)


def _policy(agent: Any, view: PlayerView) -> Array:
    if len(view.legal_actions) == 1:
        return np.eye(1, NUM_ACTIONS, view.legal_actions[0])[0]
    return checked_probabilities(agent, view)


def _best_response(levels: list[_Level], margins: Array, responder: int) -> float:
    """The responder's margin, summed over the deals."""
    reach = np.ones(levels[0].parents[-1] + 1)
    for level in levels:
        reach = reach[level.parents] * np.where(level.seats == responder, 1.0, level.chances)
    values = reach * margins
    for level in reversed(levels):
        totals = np.full((level.information_sets.max() + 1, NUM_ACTIONS), -np.inf)
        totals[level.information_sets, level.actions] = 0
        np.add.at(totals, (level.information_sets, level.actions), values)
        taken = (level.seats != responder) | (level.actions == totals.argmax(1)[level.information_sets])
        values = np.bincount(level.parents, values * taken)
    return float(values.sum())
