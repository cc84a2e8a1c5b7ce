"""The exact best response to an agent, in a two-player game of one hand.

For each turned card, the public tree is walked depth first, some nodes at a time. Seat 1 deals; the agent
plays both seats, and the figure is the mean of the two responses, which one walk finds.
"""

import contextlib
import inspect
import math
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

import joblib
import numpy as np

from bluke_agents.agent import KnownPolicy, checked_probabilities, unsound_probabilities
from bluke_agents.arena import public_tree
from bluke_agents.specs import make_agent
from bluke_agents.tensors import one_torch_thread
from bluke_env import BlukeError, Game, Rules
from bluke_env.errors import checked_integer
from bluke_env.kernel import TABLE, Array, TableArray, apply_actions, concealed_table, rules_with, view_of

BEST_RESPONSE = "best-response"  # as an opponent
MAX_INFORMATION_SETS = 500_000_000
MAX_THREADS = 32  # each needs memory of its own

_HANDS_AT_ONCE = 2**15  # over all the nodes of a step
_VIEWS_AT_ONCE = 2048


def exploitability(
    agent: Any,
    rules: Rules | None = None,
    advance: Callable[[], None] = lambda: None,
    *,
    threads: int | None = None,
    **options: Any,
) -> float:
    """The margin a hand that the best response gains. It is half of OpenSpiel's NashConv.

    `agent` is a spec or has `probabilities(view)`. `options` are the rule options, with 2 players by default.
    `advance` is called for each card of the deck. `threads`, by default all cores, changes only the speed.
    """
    rules = rules_with(rules, options if rules else {"num_players": 2} | options)
    check_solvable(rules)
    threads = joblib.cpu_count() if threads is None else checked_integer("threads", threads, 1, 1024)
    if inspect.isclass(agent) or not hasattr(agent, "probabilities"):
        agent = make_agent(agent)
    walk, total = _Walk(agent, rules), 0.0
    with contextlib.ExitStack() as stack:
        each_of: Callable[..., Any] = map
        if threads > 1 and walk.in_batches and not getattr(agent, "runs_python", True):
            stack.enter_context(one_torch_thread())
            each_of = stack.enter_context(ThreadPoolExecutor(min(threads, MAX_THREADS))).map
            stack.callback(walk.abandon)
        for gain in each_of(walk.gain, rules.deck):
            total += gain
            advance()
    return total / len(rules.deck)


def check_solvable(rules: Rules) -> None:
    if rules.num_players != 2 or len(rules.hand_sizes) != 1 or rules.cut:
        raise BlukeError("an exact best response needs 2 players, one hand and no cut")
    if (size := public_tree.count_information_sets(rules)) > MAX_INFORMATION_SETS:
        raise BlukeError(
            f"this game has up to {size:,} information sets, and the limit is {MAX_INFORMATION_SETS:,}: "
            "choose a smaller hand or fewer ranks_per_suit"
        )


class _Walk:
    """Asks the agent once about each position that its own play leads to, unless the move is forced."""

    def __init__(self, agent: Any, rules: Rules) -> None:
        if not hasattr(agent, "probabilities"):
            raise BlukeError("an exact best response needs an agent with a method probabilities(view)")
        if hasattr(agent, "new_match"):
            raise BlukeError(
                "an exact best response plays no matches, so it cannot seat an agent with new_match"
            )
        self._agent, self._rules, self._size = agent, rules, rules.hand_sizes[0]
        # A subclass with a `probabilities` of its own must be heard through it.
        self.in_batches = getattr(agent.probabilities, "__func__", None) is KnownPolicy.probabilities
        self._levels = public_tree.levels_of(rules.deck, self._size)
        self._root = concealed_table(Game(rules, seed=0, dealer=1))
        self._root["hands"] = 0
        self._is_abandoned = False

    def abandon(self) -> None:
        """End the other threads' work, after an error or Ctrl-C."""
        self._is_abandoned = True

    def gain(self, turned: int) -> float:
        root = self._root.copy()
        public_tree.turn_cards(root, np.array([turned]))
        reach = np.tile(self._levels[0].movers >> turned & 1 == 0, (1, 2, 1)).astype(np.float64)
        other_hands = math.comb(len(self._rules.deck) - 1 - self._size, self._size)
        return float(np.average(self._values(root, reach, 0), weights=reach)) / other_hands

    def _values(self, nodes: TableArray, reach: Array, depth: int) -> Array:
        level, values = self._levels[depth], np.zeros(reach.shape)
        if depth + 1 == len(self._levels):
            public_tree.play_last_tricks(nodes, level.movers, reach, values)
            return values
        step, width = max(_HANDS_AT_ONCE // len(level.movers), 1), len(self._levels[depth + 1].movers)
        for start in range(0, len(nodes), step):
            some = slice(start, start + step)
            children, chances = _children(nodes[some]), self._chances(nodes[some], level, reach[some])
            child_reach = np.zeros((len(children), 2, width))
            public_tree.pass_reach(nodes[some], level, reach[some], chances, child_reach)
            public_tree.fold(nodes[some], level, self._values(children, child_reach, depth + 1), values[some])
        return values

    def _chances(self, nodes: TableArray, level: public_tree.Level, reach: Array) -> Array:
        """`[node, hand, nth legal choice]`."""
        chances = np.ones((len(nodes), len(level.movers), self._size))
        positions = np.empty((len(nodes) * len(level.movers), 2), np.int64)
        positions = positions[: public_tree.find_positions(nodes, level, reach, positions)]
        for start in range(0, len(positions), _VIEWS_AT_ONCE):
            if self._is_abandoned:
                raise CancelledError
            some = positions[start : start + _VIEWS_AT_ONCE]
            views = np.empty(len(some), TABLE)
            public_tree.fill_views(nodes, level, some, views)
            if (faulty := public_tree.note_chances(nodes, level, some, self._ask(views), chances)) >= 0:
                raise unsound_probabilities(view_of(views[faulty:], int(views["seat"][faulty])))
        return chances

    def _ask(self, views: TableArray) -> Array:
        if self.in_batches:
            return self._agent.batch_probabilities(views)
        seen = (view_of(views[row:], seat, self._rules) for row, seat in enumerate(views["seat"].tolist()))
        return np.array([checked_probabilities(self._agent, view) for view in seen])


def _children(nodes: TableArray) -> TableArray:
    count = len(nodes) * public_tree.count_children(nodes)
    children, actions = np.empty(count, TABLE), np.empty(count, np.int64)
    public_tree.copy_children(nodes, children, actions)
    apply_actions(children, np.arange(count), actions)
    return children
