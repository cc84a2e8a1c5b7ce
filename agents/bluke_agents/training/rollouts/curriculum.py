"""What ordinary self-play would seldom or never meet: other rules, very strong hands, and bluffs."""

import numpy as np

from bluke_agents.training.runs.config import TrainConfig
from bluke_env import BatchEnv, Rules
from bluke_env.engine.actions import bid_action, bid_of
from bluke_env.engine.cards import LOW_BLUKE, NUM_CARDS, NUM_RANKS
from bluke_env.engine.jit import compiled
from bluke_env.engine.state import MAX_PLAYERS, Array, Table, TableArray

NO_DRAW = -1.0

_OVERBID_ODDS = 1 / 3  # for each trick: a bid that is too high punishes itself, so it needs little doubt
_FEWEST_RANKS = 2
_SPREAD = (5**0.5 - 1) / 2  # the fractions of its multiples fill 0 to 1 evenly, however few they are
_CARDS = np.arange(NUM_CARDS)
_HELD, _TURNED, _ELSEWHERE, _ABSENT = range(4)  # a card's fate in a lopsided deal


def table_rules(config: TrainConfig) -> list[Rules]:
    """The rules of each table. A share of them, `other_rules`, play with another deck or other options."""
    usual, rng = {players: config.rules(players) for players in config.players}, np.random.default_rng(0)
    tables = [usual[players] for players in np.resize(config.players, config.tables).tolist()]
    rounds = np.arange(config.tables) // len(config.players)
    for table in np.flatnonzero(rounds * _SPREAD % 1 >= 1 - config.other_rules).tolist():
        tables[table] = _varied(tables[table], rng)
    return tables


def _varied(rules: Rules, rng: np.random.Generator) -> Rules:
    """Hands that a smaller deck cannot fill take a size that it can. One card stays one card."""
    ranks = NUM_RANKS if rng.random() < 0.25 else int(rng.integers(_FEWEST_RANKS, NUM_RANKS))
    most = (len(Rules(2, [1], ranks_per_suit=ranks).deck) - 1) // rules.num_players
    sizes = [size if size <= most else int(rng.integers(2, most + 1)) for size in rules.hand_sizes]
    return Rules(
        rules.num_players,
        sizes,
        set_penalty="shortfall" if rng.random() < 0.35 else "bid",
        bluke_lead="trump" if rng.random() < 0.35 else "free",
        ranks_per_suit=ranks,
    )


def draws_for_bids(tables: TableArray, share: float, rng: np.random.Generator) -> Array:
    """`[table, seat]`: a draw for `random_bid`, for one seat at a share of the tables. Else `NO_DRAW`."""
    draws = np.full((len(tables), MAX_PLAYERS), NO_DRAW)
    if share:
        rows = np.flatnonzero(rng.random(len(tables)) < share)
        draws[rows, rng.integers(tables["players"][rows])] = rng.random(len(rows))
    return draws


@compiled
def random_bid(table: Table, meant: int, draw: float) -> int:
    """An action in place of the bid that was meant. Any lower bid is as likely, and a higher one less so.

    It is not the learner's choice, so it stays out of the batch.
    """
    total = 0.0
    for bid in range(1, table.hand_size + 1):
        total += _OVERBID_ODDS ** max(bid - bid_of(meant), 0)
    draw *= total
    for bid in range(1, table.hand_size):
        draw -= _OVERBID_ODDS ** max(bid - bid_of(meant), 0)
        if draw < 0:
            return bid_action(bid)
    return bid_action(table.hand_size)


def stack_some_decks(env: BatchEnv, share: float, rng: np.random.Generator) -> Array:
    """At a share of the tables, deal again so that one seat holds some of the best cards.

    Returns `[table, seat]`: whether the seat's deal is rigged against it. Such a seat must not learn from
    the hand, or it would come to fear strong opponents more than the true odds warrant.
    """
    is_ignored = np.zeros((env.num_envs, MAX_PLAYERS), np.bool_)
    if not share:
        return is_ignored
    rows = np.flatnonzero(rng.random(env.num_envs) < share)
    tables = env.records[rows]
    players, places = tables["players"].astype(np.int64), rng.integers(tables["players"])
    sizes, in_deck = tables["hand_size"].astype(np.int64), tables["full_deck"][:, None] >> _CARDS & 1 == 1
    fates = _lucky_fates(in_deck, sizes[:, None], rng)
    env.redeal(
        _decks(fates, players[:, None], sizes[:, None], places[:, None], rng), rows=rows, observe=False
    )
    is_ignored[rows] = np.arange(MAX_PLAYERS) != ((tables["dealer"] + 1 + places) % players)[:, None]
    return is_ignored


def _lucky_fates(in_deck: Array, sizes: Array, rng: np.random.Generator) -> Array:
    """`[table, card]`: where each card goes. The hand's luck runs from a tilt to sure tricks alone."""
    gifts = np.maximum(rng.integers(1, sizes + 1), rng.integers(1, sizes + 1))
    is_bluke, ranks = _CARDS >= LOW_BLUKE, _CARDS % NUM_RANKS
    # Above the trump that is turned, there must be room for all the gifts.
    turnable = in_deck & ((ranks <= NUM_RANKS + 1 - gifts) | is_bluke)
    turned = np.where(turnable, rng.random(in_deck.shape), -1).argmax(1, keepdims=True)
    is_left = in_deck & (turned != _CARDS)
    strength = np.where(is_bluke, _CARDS, ranks + NUM_RANKS * (turned // NUM_RANKS == _CARDS // NUM_RANKS))
    blur = rng.normal(0, rng.uniform(-4, 6, sizes.shape).clip(min=0.01), in_deck.shape)
    stronger = _count_below(np.where(is_left, blur - strength, np.inf))
    # A hand of sure tricks and weak cards takes just those tricks, which teaches the forecast their floor.
    passed_over = rng.integers(is_left.sum(1, keepdims=True) - sizes + 1)
    is_lesser = is_left & (stronger >= gifts + passed_over)
    lots = np.select([stronger < gifts, is_lesser], [-1, rng.random(in_deck.shape)], np.inf)
    return np.select([_count_below(lots) < sizes, is_left, in_deck], [_HELD, _ELSEWHERE, _TURNED], _ABSENT)


def _decks(fates: Array, players: Array, sizes: Array, places: Array, rng: np.random.Generator) -> Array:
    """Decks from the top that deal the held cards to those places, and the others at random."""
    depths, dealt, in_deck = np.arange(NUM_CARDS), players * sizes, (fates != _ABSENT).sum(1, keepdims=True)
    is_held = (depths < dealt) & (depths % players == places)
    wanted = np.select([is_held, depths == dealt, depths < in_deck], [_HELD, _TURNED, _ELSEWHERE], _ABSENT)
    cards = (fates + rng.random(fates.shape)).argsort(1)
    return np.where(wanted == _ABSENT, -1, np.take_along_axis(cards, _count_below(wanted), 1))


def _count_below(keys: Array) -> Array:
    """Each entry's place in its sorted row."""
    return keys.argsort(1, kind="stable").argsort(1)
