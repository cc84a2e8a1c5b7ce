"""What ordinary self-play would seldom or never meet: other rules, and very strong hands."""

import numpy as np

from bluke_agents.training.config import TrainConfig
from bluke_env import BatchEnv, Rules
from bluke_env.kernel import LOW_BLUKE, MAX_PLAYERS, NUM_CARDS, NUM_RANKS, Array, suit_of

_FEWEST_RANKS = 2
_SPREAD = (5**0.5 - 1) / 2  # the fractions of its multiples fill 0 to 1 evenly, however few they are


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


def stack_some_decks(env: BatchEnv, share: float, rng: np.random.Generator) -> Array:
    """At a share of the tables, deal again so that one seat holds some of the best cards.

    Returns `[table, seat]`: whether the seat's deal is rigged against it. Such a seat must not learn from
    the hand, or it would come to fear strong opponents more than the true odds warrant.
    """
    is_victim = np.zeros((env.num_envs, MAX_PLAYERS), np.bool_)
    if not share:
        return is_victim
    rows = np.flatnonzero(rng.random(env.num_envs) < share)
    tables = env.records[rows]
    decks, places = np.full((len(rows), NUM_CARDS), -1), rng.integers(tables["players"])
    for deck, table, place in zip(decks, tables, places.tolist(), strict=True):
        cards = np.flatnonzero(table["full_deck"] >> np.arange(NUM_CARDS) & 1)
        stacked = _stacked(cards, int(table["players"]), int(table["hand_size"]), place, rng)
        deck[: len(stacked)] = stacked
    env.redeal(decks, rows=rows, observe=False)
    is_victim[rows] = np.arange(MAX_PLAYERS) != ((tables["dealer"] + 1 + places) % tables["players"])[:, None]
    return is_victim


def _stacked(cards: Array, players: int, hand_size: int, place: int, rng: np.random.Generator) -> Array:
    """A deck from the top, whose luck for that place in the deal runs from a tilt to sure tricks alone."""
    gifts = rng.integers(1, hand_size + 1, size=2).max()
    # Above the trump that is turned, there must be room for all the gifts.
    turnable = cards[(cards % NUM_RANKS <= NUM_RANKS + 1 - gifts) | (cards >= LOW_BLUKE)]
    turned = rng.choice(turnable)
    cards = cards[cards != turned]
    is_trump = cards // NUM_RANKS == suit_of(turned)
    strength = np.where(cards >= LOW_BLUKE, cards, cards % NUM_RANKS + NUM_RANKS * is_trump)
    order = cards[np.argsort(-strength + rng.normal(0, max(rng.uniform(-4, 6), 0.01), len(cards)))]
    # A hand of sure tricks and weak cards takes just those tricks, which teaches the forecast their floor.
    passed_over = rng.integers((len(order) - hand_size) // 2 + 1)
    lesser = rng.permutation(order[gifts + passed_over :])
    hand = np.concatenate([order[:gifts], lesser[: hand_size - gifts]])
    others = np.concatenate([order[gifts : gifts + passed_over], lesser[hand_size - gifts :]])
    deck = np.insert(rng.permutation(others), place + (players - 1) * np.arange(hand_size), hand)
    return np.insert(deck, players * hand_size, turned)
