"""Many tables that step together, at the speed of compiled code."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from bluke_env.encoders.full_state import STATE_LAYOUT, fill_states
from bluke_env.encoders.roles import ILLEGAL_ROLE, fill_action_roles
from bluke_env.encoders.slot_order import fill_action_slots
from bluke_env.encoders.suits import relabel_actions
from bluke_env.encoders.writing import fill_masks, fill_turns
from bluke_env.engine.actions import NUM_ACTIONS
from bluke_env.engine.batch import fill_random_actions, fill_seats
from bluke_env.engine.memory import new_stage
from bluke_env.engine.rewards import REWARDS
from bluke_env.engine.rng import next_match_seed
from bluke_env.engine.state import Array, TableArray
from bluke_env.engine.stepping import Ledger, follow_moves, make_moves, play_to_first_choice
from bluke_env.envs.batch_checks import (
    ActionChecker,
    checked_buffer,
    checked_decks,
    checked_progress,
    checked_rows,
    checked_rules,
    checked_seats,
)
from bluke_env.envs.options import parse_options
from bluke_env.envs.tables import MAX_TABLES, MatchLog, Tables, batch_seeds, concealed
from bluke_env.envs.workers import MAX_THREADS, Workers
from bluke_env.errors import MAX_SEED, BlukeError, checked_flag, checked_integer, checked_seed
from bluke_env.game import Game
from bluke_env.rules import RULE_OPTIONS, Rules
from bluke_env.view import PlayerView, view_of

# Tables go through every stage of a step in blocks that stay in the processor's cache.
_BLOCK = 1024
_CACHED_BYTES = 2**24  # more observations than this will have left the caches before anyone reads them


@dataclass(frozen=True, slots=True)
class BatchStep:
    """`observation`, `action_mask` and `seat` concern the seat to act; the rest, the step just made.

    Where `hand_done` is set, `bids` and `tricks` are those of the hand in which the move was made.
    """

    observation: Array
    action_mask: Array
    seat: Array
    rewards: Array
    done: Array
    info: dict[str, Array]
    hand_done: Array
    bids: Array
    tricks: Array


class BatchEnv:
    """`num_envs` tables, each of which moves once a step. A finished match restarts in the same step.

    `copy=False` returns the same arrays from every step. `threads` changes only the speed.
    `keep_games=True` keeps finished matches for `finished_games`. `rules` or `num_players` may be a
    list, which the tables take in turn. `stagger=True` begins the tables' first matches at different hands.
    `skip_forced=True` plays the moves that have no alternative. `autoreset=False` leaves a finished
    match in view until `reset(rows=...)`.

    Methods that take `rows`, a list of tables in rising order, concern only those tables.
    """

    def __init__(
        self,
        num_envs: int,
        seed: int | None = None,
        copy: bool = True,
        *,
        rules: Rules | Sequence[Rules] | None = None,
        threads: int = 1,
        keep_games: bool = False,
        stagger: bool = False,
        skip_forced: bool = False,
        autoreset: bool = True,
        **options: Any,
    ) -> None:
        self.num_envs = checked_integer("num_envs", num_envs, 1, MAX_TABLES)
        changes = {name: options.pop(name) for name in RULE_OPTIONS if name in options}
        self._options = parse_options(options)
        rules = checked_rules(rules, changes)
        self.encoder, self.canonical_suits = self._options.encoder, self._options.canonical_suits
        self._seed = checked_seed(seed)
        self._copies = checked_flag("copy", copy)
        self._staggers = checked_flag("stagger", stagger)
        self._skips_forced = checked_flag("skip_forced", skip_forced)
        self._restarts = checked_flag("autoreset", autoreset)
        self._workers = Workers(checked_integer("threads", threads, 1, MAX_THREADS))
        self._finished: list[MatchLog] | None = [] if checked_flag("keep_games", keep_games) else None
        self._tables = Tables(rules, self.num_envs, log=keep_games)
        self._reward_kind = REWARDS.index(self._options.reward)
        self._opening_hands = np.array([self._count_opening_hands(each) for each in rules])
        self._checker = ActionChecker(self._tables, self._options, self._workers)
        self._ledger = Ledger.blank(self.num_envs, max(each.num_players for each in rules))
        self._encoded = np.empty((self.num_envs, *self.encoder.layout.shape), self.encoder.batch_dtype)
        self._masks = np.empty((self.num_envs, NUM_ACTIONS), np.int8)
        self._seats = np.empty(self.num_envs, np.int64)
        rewards, _, done, *hand = self._ledger
        self._latest = BatchStep(self._encoded, self._masks, self._seats, rewards, done, {}, *hand)
        self._started = False

    def reset(
        self,
        seed: int | Sequence[int | None] | Array | None = None,
        *,
        rows: Any = None,
        hands_played: Any = None,
        scores: Any = None,
    ) -> BatchStep:
        """Start a new match. A list gives each table the seed that `env().reset` would take.

        `hands_played`, one number or one for each table, and `scores[table, seat]` take up matches midway.
        """
        tables, chosen = self._tables, self._rows(rows, needs_reset=rows is not None)
        seeds = self._seeds(seed, chosen)
        hands_played, scores = self._checked_progress(chosen, hands_played, scores, rows is None)
        if seeds is None:
            tables.start_next(chosen)
        else:
            tables.start(seeds, chosen)
        tables.skip_ahead(chosen, hands_played, scores)
        self._started = True
        self._ledger.clear()
        self._checker.substitutions[chosen] = self._ledger.owed[chosen] = 0
        self._open_matches(chosen)
        self._observe_all()
        return self._result()

    def step(self, actions: Any, *, rows: Any = None, observe: bool = True) -> BatchStep:
        """Make one move at each table. With `observe=False`, the observations and masks have no rows."""
        chosen, observe = self._rows(rows), checked_flag("observe", observe)
        plain = self._checker.plain_legal_actions(chosen, actions)
        self._ledger.clear()
        if observe and rows is None:
            columns = chosen, plain, self._seats, self._masks, self._encoded
            finished = self._workers.split(self._advance_and_observe, *columns)
        else:
            finished = self._workers.split(self._advance, chosen, plain)
            self._observe_all(observe)
        if self._finished is not None:
            self._finished += chain(*finished)
        return self._result(observe)

    def redeal(self, decks: Any, *, rows: Any = None, observe: bool = True) -> BatchStep:
        """Deal hands that await their first move again, from `decks[table]`: plain card ids from the top.

        Returns the latest step once more, rewards and all, with what the seats now see.
        """
        chosen, observe = self._rows(rows), checked_flag("observe", observe)
        self._tables.redeal(chosen, checked_decks(decks, self._tables.records, chosen))
        self._observe_all(observe)
        return self._result(observe)

    def observe(self, seats: Any, *, rows: Any = None, out: Array | None = None) -> Array:
        """What one seat, or `seats[table]`, sees at each table. It is written into `out` if that is given."""
        chosen, records, layout = self._rows(rows), self._tables.records, self.encoder.layout
        seats = checked_seats(seats, records, chosen)
        out = checked_buffer(out, (len(chosen), *layout.shape), self.encoder.batch_dtype)
        self._workers.split(
            lambda rows, seats, out: self.encoder._fill(records, rows, seats, self.canonical_suits, out),
            chosen,
            seats,
            out.reshape(len(chosen), layout.size),
        )
        return out

    def action_masks(self) -> Array:
        """The legal actions of the seat to act at each table."""
        masks = np.empty((self.num_envs, NUM_ACTIONS), np.int8)
        seats = self._tables.records["seat"].astype(np.int64)
        fill_masks(self._tables.records, self._rows(None), seats, self.canonical_suits, masks)
        return masks

    def action_slots(self) -> Array:
        """`[table, action]`: where the `slots` encoder puts each card held. Other actions keep their ids."""
        slots = np.tile(np.arange(NUM_ACTIONS), (len(self._rows(None)), 1))
        fill_action_slots(self._tables.records, self.canonical_suits, slots)
        return slots

    def action_roles(self) -> Array:
        """`[table, action]`: each legal action's role, which exported networks read, or else -1."""
        roles = np.full((len(self._rows(None)), NUM_ACTIONS), ILLEGAL_ROLE)
        fill_action_roles(self._tables.records, self.canonical_suits, roles)
        return roles

    def random_actions(self) -> Array:
        """A uniformly random legal action for each table that has one. Drawing them changes no deal."""
        records, actions = self._tables.records, np.empty(len(self._rows(None)), np.int64)
        self._workers.split(fill_random_actions, records, actions)
        if self.canonical_suits:
            relabel_actions(records, actions)
        return actions

    def view(self, table: int) -> PlayerView:
        """What the seat to act at one table may know, in plain ids."""
        self._require_reset()
        records = self._tables.records[checked_integer("table", table, 0, self.num_envs - 1) :]
        return view_of(records, int(records["seat"][0]))

    def state(self) -> Array:
        """Each table's full state, as `env().state()` gives it, in int8."""
        states = np.empty((len(self._rows(None)), STATE_LAYOUT.size), np.int8)
        fill_states(self._tables.records, self.canonical_suits, states)
        return states

    @property
    def matches_begun(self) -> Array:
        """How many matches each table has begun, which tells one match from the next."""
        return self._tables.matches_begun.copy()

    @property
    def records(self) -> TableArray:
        """The tables, hidden cards and all, for code on `bluke_env.kernel` to read but not to write."""
        records = self._tables.records.view()
        records.flags.writeable = False
        return records

    def concealed(self, rows: Any = None) -> TableArray:
        """A copy of each record with only what its seat to act may know, as compiled agents take them."""
        return concealed(self._tables.records, self._rows(rows))

    def finished_games(self) -> list[Game]:
        """The matches ended since the last call, in order, but for any redealt or taken up midway."""
        if self._finished is None:
            raise BlukeError("finished_games() needs BatchEnv(..., keep_games=True)")
        logs, self._finished = self._finished, []
        return [log.replay() for log in logs]

    def close(self) -> None:
        """Stop the worker threads. A later step starts them again."""
        self._workers.close()

    def _count_opening_hands(self, rules: Rules) -> int:
        """A match may be taken up at any hand from which a move will still be asked."""
        asking = [index for index, size in enumerate(rules.hand_sizes) if size > 1 or rules.cut]
        if self._skips_forced and not asking:
            raise BlukeError("skip_forced needs a hand of 2 cards or more: one card leaves no choice")
        return asking[-1] + 1 if self._skips_forced else len(rules.hand_sizes)

    def _seeds(self, seed: Any, rows: Array) -> Array | None:
        """None if each table's seed follows from its last."""
        if isinstance(seed, list | tuple | range) or np.ndim(seed) == 1:
            if len(seed) != len(rows):
                raise BlukeError(f"{len(rows)} tables need {len(rows)} seeds, not {len(seed)}")
            if isinstance(seed, np.ndarray) and seed.dtype == np.uint64:
                return seed
            if any(each is None for each in seed):
                usual = zip(seed, self._usual_seeds(rows), strict=True)
                seed = [default if each is None else each for each, default in usual]
            return np.array([checked_integer("seed", each, 0, MAX_SEED) for each in seed], np.uint64)
        if seed is None and self._started:
            return None
        return batch_seeds(self._seed if seed is None else checked_seed(seed), self.num_envs)[rows]

    def _usual_seeds(self, rows: Array) -> Iterable[Any]:
        """Those that a reset without a seed would give."""
        if self._started:
            return map(next_match_seed, self._tables.records["seed"][rows])
        return batch_seeds(self._seed, self.num_envs)[rows]

    def _checked_progress(
        self, rows: Array, hands_played: Any, scores: Any, is_whole_batch: bool
    ) -> tuple[Array, Array]:
        limits = self._opening_hands[rows % len(self._opening_hands)]
        if hands_played is None:
            hands_played = self._staggered_turns() % limits if self._staggers and is_whole_batch else 0
        return checked_progress(hands_played, limits, scores, self._tables.records["players"][rows])

    def _staggered_turns(self) -> Array:
        """Numbers that count on through tables with the same rules, and through all rules of one length."""
        numbers: dict[Rules, int] = {}
        kinds = np.array([numbers.setdefault(rules, len(numbers)) for rules in self._tables.rules])
        places = np.argsort(np.lexsort((kinds, self._opening_hands)))
        laps, entries = np.divmod(self._tables.all_rows, len(kinds))
        return places[entries] + laps * np.bincount(kinds)[kinds[entries]]

    def _advance_and_observe(self, rows: Array, actions: Array, *outputs: Array) -> list[MatchLog]:
        if len(rows) > _BLOCK:
            blocks = (slice(start, start + _BLOCK) for start in range(0, len(rows), _BLOCK))
            by_block = ([column[block] for column in (rows, actions, *outputs)] for block in blocks)
            return [log for columns in by_block for log in self._advance_and_observe(*columns)]
        finished = self._advance(rows, actions)
        self._observe(rows, *outputs)
        return finished

    def _advance(self, rows: Array, actions: Array) -> list[MatchLog]:
        """Returns the matches that ended, if they are kept."""
        tables, ledger, finished = self._tables, self._ledger, []
        follows = make_moves(tables.records, rows, actions, tables.log) or self._skips_forced
        if follows and follow_moves(
            tables.records, rows, self._reward_kind, self._skips_forced, ledger, tables.log
        ):
            ended = rows[ledger.done[rows]]
            if self._finished is not None:
                finished = [tables.match_log(row) for row in ended[tables.whole[ended]].tolist()]
            if self._restarts:
                tables.start_next(ended)
                self._open_matches(ended)
        return finished

    def _open_matches(self, rows: Array) -> None:
        if self._skips_forced:
            tables = self._tables
            play_to_first_choice(tables.records, rows, self._reward_kind, self._ledger.owed, tables.log)

    def _observe_all(self, encodes: bool = True) -> None:
        if encodes:
            self._workers.split(self._observe, self._tables.all_rows, self._seats, self._masks, self._encoded)
        else:
            fill_seats(self._tables.records, self._tables.all_rows, self._seats)

    def _observe(self, rows: Array, seats: Array, masks: Array, encoded: Array) -> None:
        records, canonical, out = self._tables.records, self.canonical_suits, encoded.reshape(len(rows), -1)
        fill_turns(records, rows, canonical, seats, masks)
        if self._encoded.nbytes > _CACHED_BYTES and self.encoder._stream:
            self.encoder._stream(records, rows, seats, canonical, out, new_stage(out))
        else:
            self.encoder._fill(records, rows, seats, canonical, out)

    def _result(self, observed: bool = True) -> BatchStep:
        step = self._latest
        if not observed:
            step = replace(step, observation=step.observation[:0], action_mask=step.action_mask[:0])
        if self._copies:
            step = BatchStep(*[getattr(step, name).copy() for name in step.__match_args__])
        if self._options.substitutes_illegal:
            step = replace(step, info={"illegal_actions": self._checker.substitutions.copy()})
        return step

    def _rows(self, rows: Any, needs_reset: bool = True) -> Array:
        if needs_reset:
            self._require_reset()
        return self._tables.all_rows if rows is None else checked_rows(rows, self.num_envs)

    def _require_reset(self) -> None:
        if not self._started:
            raise BlukeError("call reset() before using the environment")
