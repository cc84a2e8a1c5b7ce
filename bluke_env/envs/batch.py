"""Many tables that step together, at the speed of compiled code."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bluke_env.encoders.full_state import STATE_LAYOUT, fill_states
from bluke_env.encoders.suits import canonical_view, fill_plain_actions, relabel_actions
from bluke_env.encoders.writing import fill_masks
from bluke_env.engine.batch import apply_actions, fill_random_actions, first_illegal, replace_illegal
from bluke_env.engine.cards import NUM_ACTIONS
from bluke_env.engine.state import Array
from bluke_env.envs.options import parse_options, warn_of_substitution
from bluke_env.envs.workers import MAX_THREADS, Workers
from bluke_env.errors import MAX_SEED, BlukeError, checked_flag, checked_integer, checked_seed
from bluke_env.game import Game, illegal_action
from bluke_env.rewards import pay_and_deal
from bluke_env.tables import MAX_TABLES, MatchLog, Tables, batch_seeds, checked_actions
from bluke_env.view import PlayerView, view_of

# Tables go through every stage of a step in blocks that stay in the processor's cache.
_BLOCK = 1024


@dataclass(frozen=True, slots=True)
class BatchStep:
    """`observation`, `action_mask` and `seat` concern the seat to act; the rest, the step just made."""

    observation: Array
    action_mask: Array
    seat: Array
    rewards: Array
    done: Array
    info: dict[str, Array]


class BatchEnv:
    """`num_envs` tables, each of which moves once a step. A finished match restarts in the same step.

    `copy=False` returns the same arrays from every step. `threads` changes only the speed.
    `keep_games=True` keeps finished matches for `finished_games`. `num_players` may be a list, which
    the tables take in turn.
    """

    def __init__(
        self,
        num_envs: int,
        seed: int | None = None,
        copy: bool = True,
        *,
        threads: int = 1,
        keep_games: bool = False,
        **options: Any,
    ) -> None:
        self.num_envs = checked_integer("num_envs", num_envs, 1, MAX_TABLES)
        counts = options.pop("num_players", 4)
        counts = counts if isinstance(counts, list | tuple) and counts else [counts]
        self._options = parse_options(options | {"num_players": counts[0]})
        rules = [replace(self._options.rules, num_players=count) for count in counts]
        self.encoder = self._options.encoder
        self._seed = checked_seed(seed)
        self._copies = checked_flag("copy", copy)
        self._workers = Workers(checked_integer("threads", threads, 1, MAX_THREADS), self.num_envs)
        self._finished: list[MatchLog] | None = [] if checked_flag("keep_games", keep_games) else None
        self._tables = Tables(rules, self.num_envs, self._options.reward, log=keep_games)
        self._encoded = np.empty((self.num_envs, self.encoder.layout.size), self.encoder.batch_dtype)
        self._masks = np.empty((self.num_envs, NUM_ACTIONS), np.int8)
        self._seats = np.empty(self.num_envs, np.int64)
        self._illegal_actions = np.zeros(self.num_envs, np.int64)
        self._started = self._has_warned = False

    def reset(self, seed: int | Sequence[int] | None = None) -> BatchStep:
        """Start a new match everywhere. A list gives each table the seed that `env().reset` would take."""
        tables = self._tables
        if isinstance(seed, list | tuple | range) or np.ndim(seed) == 1:  # type: ignore[arg-type]
            seeds: Any = seed
            tables.start(np.array([checked_integer("seed", each, 0, MAX_SEED) for each in seeds], np.uint64))
        elif seed is None and self._started:
            tables.start_next(tables.all_rows)
        else:
            tables.start(batch_seeds(self._seed if seed is None else checked_seed(seed), self.num_envs))
        self._started = True
        tables.rewards[:] = tables.done[:] = self._illegal_actions[:] = 0
        self._workers.run(self._observe)
        return self._result()

    def step(self, actions: Any) -> BatchStep:
        self._require_reset()
        plain = self._plain_legal_actions(self._tables.all_rows, checked_actions(actions, self.num_envs))
        self._tables.note(self._tables.all_rows, plain)
        finished: dict[int, MatchLog] = {}

        def advance(share: slice) -> None:
            for start in range(share.start, share.stop, _BLOCK):
                self._advance(slice(start, min(start + _BLOCK, share.stop)), plain, finished)

        self._workers.run(advance)
        if self._finished is not None:
            self._finished += [finished[row] for row in sorted(finished)]
        return self._result()

    def random_actions(self) -> Array:
        """A uniformly random legal action for each table. Drawing them changes no deal."""
        self._require_reset()
        records, actions = self._tables.records, np.empty(self.num_envs, np.int64)
        self._workers.run(lambda rows: fill_random_actions(records[rows], actions[rows]))
        if self._options.canonical_suits:
            relabel_actions(records, actions)
        return actions

    def view(self, table: int) -> PlayerView:
        """What the seat to act at one table may know, in plain ids."""
        self._require_reset()
        records = self._tables.records[checked_integer("table", table, 0, self.num_envs - 1) :]
        return view_of(records, int(records["seat"][0]))

    def state(self) -> Array:
        """Each table's full state, as `env().state()` gives it, in int8."""
        self._require_reset()
        states = np.empty((self.num_envs, STATE_LAYOUT.size), np.int8)
        fill_states(self._tables.records, self._options.canonical_suits, states)
        return states

    def finished_games(self) -> list[Game]:
        """The matches that have ended since the last call, in order."""
        if self._finished is None:
            raise BlukeError("finished_games() needs BatchEnv(..., keep_games=True)")
        logs, self._finished = self._finished, []
        return [log.replay() for log in logs]

    def close(self) -> None:
        """Stop the worker threads. A later step starts them again."""
        self._workers.close()

    def _plain_legal_actions(self, rows: Array, actions: Array) -> Array:
        records, plain = self._tables.records, actions
        if self._options.canonical_suits:
            plain = np.empty_like(actions)
            fill_plain_actions(records, rows, actions, plain)
        refused: list[int] = []

        def check(share: slice) -> None:
            if (index := first_illegal(records, rows[share], plain[share])) >= 0:
                refused.append(share.start + index)

        self._workers.run(check)
        if not refused:
            return plain
        if self._options.substitutes_illegal:
            refused = np.flatnonzero((actions < 0) | (actions >= NUM_ACTIONS)).tolist()
            if not refused:
                return self._substitute(rows, plain.copy())
        row, action = rows[min(refused)], actions[min(refused)]
        view = canonical_view(self.view(row)) if self._options.canonical_suits else self.view(row)
        raise illegal_action(view.seat, action, view.legal_actions, f"table {row}: ")

    def _substitute(self, rows: Array, actions: Array) -> Array:
        if not self._has_warned:
            warn_of_substitution()
            self._has_warned = True
        replaced = np.empty(len(rows), np.bool_)
        replace_illegal(self._tables.records, rows, actions, replaced)
        self._illegal_actions[rows] += replaced
        return actions

    def _advance(self, block: slice, actions: Array, finished: dict[int, MatchLog]) -> None:
        tables = self._tables
        rows, rewards, done = tables.all_rows[block], tables.rewards[block], tables.done[block]
        rewards.fill(0)
        apply_actions(tables.records, rows, actions[block])
        pay_and_deal(tables.records[block], tables.reward_kind, rewards, done)
        if len(ended := rows[done]):
            if self._finished is not None:
                finished.update({row: tables.match_log(row) for row in ended.tolist()})
            tables.start_next(ended)
        self._observe(block)

    def _observe(self, block: slice) -> None:
        records, seats = self._tables.records[block], self._seats[block]
        seats[:] = self._observers(block)
        fill_masks(records, seats, self._options.canonical_suits, self._masks[block])
        self.encoder._fill(records, seats, self._options.canonical_suits, self._encoded[block])

    def _observers(self, block: slice) -> Array:
        return self._tables.records["seat"][block]

    def _result(self) -> BatchStep:
        observation = self._encoded.reshape(self.num_envs, *self.encoder.layout.shape)
        arrays = [observation, self._masks, self._seats, self._tables.rewards, self._tables.done]
        observation, masks, seats, rewards, done = map(np.copy, arrays) if self._copies else arrays
        info = {"illegal_actions": self._illegal_actions.copy()} if self._options.substitutes_illegal else {}
        return BatchStep(observation, masks, seats, rewards, done, info)

    def _require_reset(self) -> None:
        if not self._started:
            raise BlukeError("call reset() before using the environment")


def tables_behind(env: BatchEnv) -> Tables:
    """The environment's own tables, for callers in this project that move some and not others."""
    return env._tables
