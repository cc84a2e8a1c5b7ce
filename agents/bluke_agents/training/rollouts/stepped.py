"""Self-play for any network, opponents and device: PyTorch is asked about all the tables at each step."""

import numpy as np
import torch
from torch import Tensor

from bluke_agents.networks.decisions import CHOICE_COLUMNS, Decisions, describe_choices, reads_slots
from bluke_agents.networks.precision import padded_length
from bluke_agents.players.seating import LEARNER
from bluke_agents.training.rollouts.base import ROWS_FOR_CRITIC, Draws, Rollout
from bluke_agents.training.rollouts.curriculum import NO_DRAW, random_bid
from bluke_agents.training.rollouts.recall import Recall
from bluke_env.encoders.slots_v0 import SCORE_FEATURES
from bluke_env.encoders.suits import first_suit, relabel_action
from bluke_env.engine.jit import compiled
from bluke_env.engine.state import BIDDING, Array, TableArray


class SteppedRollout(Rollout):
    _recall: Recall | None = None

    def _play(self, finished: TableArray, draws: Draws, rng: np.random.Generator) -> int:
        env, seating, lots = self.env, self.seating, draws.lots
        playing, actions, count, valued = np.arange(env.num_envs), np.empty(env.num_envs, np.int64), 0, 0
        unvalued: list[Tensor] = []  # the features of the decisions from `valued` on
        if self._algorithm.network.has_memory:
            self._recall = Recall(self._algorithm.network, env, seating, rng)
        while len(playing):
            if seating.players:
                with self._hardware.mixed_precision(not any(each.runs_python for each in seating.players)):
                    rows, moves = seating.moves_in(env, playing)
                actions[rows] = moves
            rows = seating.turns(env.records, LEARNER, playing)
            ignored = np.empty(len(rows), np.bool_)
            if _mark_ignored(env.records, rows, draws, ignored):
                # `count` stays, so the next decisions are written over these.
                self._decide(rows[ignored], slice(count, count + ignored.sum()), lots, rng, actions)
                _bid_at_random(env.records, rows[ignored], draws, actions)
                rows = rows[~ignored]
            if len(rows):
                unvalued.append(self._decide(rows, slice(count, count + len(rows)), lots, rng, actions))
                count += len(rows)
            step = env.step(actions[playing], rows=playing, observe=False)
            playing = playing[: _close_hands(step.hand_done, step.bids, step.tricks, finished, playing)]
            if count - valued >= (ROWS_FOR_CRITIC if len(playing) else 1):
                if self._algorithm.uses_critic:
                    self._value(_padded(unvalued), valued)
                unvalued, valued = [], count
        return count

    def _decide(
        self, rows: Array, at: slice, lots: Array, rng: np.random.Generator, actions: Array
    ) -> Tensor:
        """Fill `actions[rows]`, and the buffer's rows `at`. Returns the body's features."""
        algorithm, network, buffer = self._algorithm, self._algorithm.network, self.buffer
        self._describe(rows, at, lots)
        if self._recall:
            buffer.host["states"][at], buffer.host["turns"][at] = self._recall.before(rows, self._seats[at])
        # Rows past the end hold old decisions, whose results are dropped.
        padded = slice(at.start, at.start + padded_length(len(rows)))
        *columns, own_lots = buffer.send((*Decisions._fields, "lots"), padded)
        decisions = Decisions(*columns)
        outputs = network(decisions)
        if self._recall:
            self._recall.keep(rows, self._seats[at], outputs.states[: len(rows)].numpy(force=True))
        log_chances = algorithm.explore(decisions, outputs, own_lots).float()
        offered, choices, logs = (
            buffer.host[name][at] for name in ("actions", "choices", "log_probabilities")
        )
        chances = log_chances.softmax(1).numpy(force=True)
        _draw_moves(self.env.records, rows, chances, rng.random(len(rows)), offered, choices, logs, actions)
        return outputs.features[: len(rows)]

    def _describe(self, rows: Array, at: slice, lots: Array) -> None:
        algorithm, records = self._algorithm, self.env.records
        host = {name: column[at] for name, column in self.buffer.host.items()}
        seats, by_slot = self._seats[at], reads_slots(self.env.encoder)
        _note_turns(records, rows, lots, self._rows[at], seats, host["lots"], host["further_tricks"])
        self.env.observe(seats, rows=rows, out=host["observations"])
        if by_slot and algorithm.config.reward != "win":
            host["observations"][:, SCORE_FEATURES] = 0

        def describe(share: slice) -> None:
            describe_choices(records, rows[share], by_slot, *(host[name][share] for name in CHOICE_COLUMNS))
            self._describe_hidden(records, rows[share], at.start + share.start)

        self._engine.run(describe, len(rows))


def _padded(parts: list[Tensor]) -> Tensor:
    rows = sum(map(len, parts))
    return torch.cat([*parts, parts[0].new_zeros(padded_length(rows) - rows, parts[0].shape[1])])


@compiled
def _mark_ignored(tables: TableArray, rows: Array, draws: Draws, ignored: Array) -> int:
    """Mark the moves that are not learned from, and count them."""
    marked = 0
    for index, row in enumerate(rows):
        seat, is_bid = tables[row].seat, tables[row].phase == BIDDING
        ignored[index] = draws.is_ignored[row, seat] or (is_bid and draws.bids[row, seat] != NO_DRAW)
        marked += ignored[index]
    return marked


@compiled
def _bid_at_random(tables: TableArray, rows: Array, draws: Draws, actions: Array) -> None:
    for row in rows:
        draw = draws.bids[row, tables[row].seat]
        if tables[row].phase == BIDDING and draw != NO_DRAW:
            actions[row] = random_bid(tables[row], actions[row], draw)


@compiled
def _note_turns(
    tables: TableArray,
    rows: Array,
    lots: Array,
    own_rows: Array,
    seats: Array,
    own_lots: Array,
    further: Array,
) -> None:
    for index, row in enumerate(rows):
        seat = tables[row].seat
        own_rows[index], seats[index], own_lots[index] = row, seat, lots[row, seat]
        further[index] = -tables[row].tricks[seat]


@compiled
def _draw_moves(
    tables: TableArray,
    rows: Array,
    chances: Array,
    draws: Array,
    open_actions: Array,
    choices: Array,
    log_probabilities: Array,
    actions: Array,
) -> None:
    """Whatever the chances, NaN included, the move is legal."""
    for index, row in enumerate(rows):
        choice, draw = 0, draws[index]
        for each in range(chances.shape[1]):
            if draw >= 0 and chances[index, each] > 0 and open_actions[index, each] >= 0:
                choice = each
            draw -= chances[index, each]
        choices[index], log_probabilities[index] = choice, np.log(chances[index, choice])
        actions[row] = relabel_action(open_actions[index, choice], first_suit(tables[row], True))


@compiled
def _close_hands(hand_done: Array, bids: Array, tricks: Array, finished: TableArray, playing: Array) -> int:
    """Note the hands that have ended, move the other tables to the front of `playing`, and count those."""
    still_playing = 0
    for row in playing:
        if hand_done[row]:
            for seat in range(finished[row].players):
                finished[row].bids[seat], finished[row].tricks[seat] = bids[row, seat], tricks[row, seat]
        else:
            playing[still_playing] = row
            still_playing += 1
    return still_playing
