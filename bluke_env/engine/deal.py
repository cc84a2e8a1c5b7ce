"""The opening draw, the shuffle, the deal and the turned card."""

from bluke_env.engine.bits import below, count, lowest, unsigned
from bluke_env.engine.cards import LOW_BLUKE, NO_CARD, NO_SUIT, NUM_CARDS, NUM_RANKS, suit_of
from bluke_env.engine.jit import compiled
from bluke_env.engine.rng import DRAW_STREAM, Seed, after_draws, draw_below, random_member, substream
from bluke_env.engine.seats import seat_after, seat_or_spare
from bluke_env.engine.state import BIDDING, CUTTING, MATCH_OVER, MAX_PLAYERS, NO_BID, Array, Table
from bluke_env.engine.tricks import clear_trick


@compiled
def start_match(table: Table, seed: Seed) -> None:
    table.seed = seed
    table.move_count = 0
    table.hand_index = 0
    for seat in range(MAX_PLAYERS):
        table.scores[seat] = 0
    opening_draw(table, None)
    shuffle(table)
    deal(table)


@compiled
def next_hand(table: Table) -> None:
    """Leave a finished hand: pass the deal to the left, or end the match."""
    if table.hand_index + 1 == table.num_hands:
        table.phase = MATCH_OVER
        return
    table.hand_index += 1
    table.dealer = seat_after(table, table.dealer, 1)
    shuffle(table)
    deal(table)


@compiled
def opening_draw(table: Table, shown: Array | None) -> None:
    """Choose the dealer and the scorekeeper. `shown[round, seat]` receives the cards drawn."""
    table.rng = substream(table.seed, DRAW_STREAM)
    for_dealer = for_scorekeeper = below(table.players)
    draw_round = 0
    while count(for_dealer) > 1 or count(for_scorekeeper) > 1:
        deck = table.full_deck
        ranks = 0  # a byte for each seat
        for seat in range(table.players):
            if (_if_tied(for_dealer) | _if_tied(for_scorekeeper)) >> seat & 1:
                card = random_member(table, deck)
                deck ^= 1 << card
                ranks |= (card if card >= LOW_BLUKE else card % NUM_RANKS) << 8 * seat
                if shown is not None and draw_round < len(shown):
                    shown[draw_round, seat] = card
        for_dealer = _extreme_seats(for_dealer, ranks, 1)
        for_scorekeeper = _extreme_seats(for_scorekeeper, ranks, -1)
        draw_round += 1
    table.dealer = lowest(for_dealer)
    table.scorekeeper = lowest(for_scorekeeper)


@compiled
def _if_tied(seats: int) -> int:
    return seats if count(seats) > 1 else 0


@compiled
def _extreme_seats(seats: int, ranks: int, sign: int) -> int:
    """Those of `seats` with the highest rank (sign 1) or the lowest (sign -1)."""
    best, best_seats = -256, 0
    for seat in range(MAX_PLAYERS):
        rank = sign * (ranks >> 8 * seat & 255)
        if seats >> seat & 1 and rank >= best:
            best_seats = (best_seats if rank == best else 0) | 1 << seat
            best = rank
    return best_seats


@compiled
def shuffle(table: Table) -> None:
    """Order the deck from the seed and the hand's number alone, so that play cannot affect it."""
    state = substream(table.seed, table.hand_index)
    cards = table.full_deck
    size = count(cards)
    # The draws wait in the deck: a loop of fixed length that only draws runs in the vector registers.
    for position in range(NUM_CARDS):
        table.deck[position] = draw_below(after_draws(state, position), position + 1)[0]
    for position in range(size):
        other = unsigned(table.deck[position])
        table.deck[position] = table.deck[other]
        table.deck[other] = lowest(cards)
        cards &= cards - 1
    undealt = size - table.players * table.hand_sizes[table.hand_index]
    depth, table.rng = draw_below(after_draws(state, size), undealt - 1)
    table.cut_depth = 1 + depth


@compiled
def deal(table: Table) -> None:
    """Deal the deck as it lies, one card at a time from the dealer's left."""
    clear_hand(table)
    # One loop deals four hands, whether or not all are in use, since the end of each loop mispredicts.
    a = b = c = d = 0
    for lap in range(table.hand_size):
        top = lap * table.players
        a, b = a | _card_at(table, top), b | _card_at(table, top + 1)
        c, d = c | _card_at(table, top + 2), d | _card_at(table, top + 3)
    for steps, hand in enumerate((a, b, c, d)):
        table.hands[unsigned(seat_or_spare(table, table.seat, steps))] = hand * (steps < table.players)
    if not table.asks_for_cut:
        turn_up(table, undealt_card(table, 0))


@compiled
def _card_at(table: Table, depth: int) -> int:
    return 1 << (table.deck[unsigned(depth)] & 63)


@compiled
def stack_deck(table: Table, cards: Array) -> None:
    """Put the deck in the order of `cards`, passing over any that it does not hold."""
    position = 0
    for card in cards:
        if card != NO_CARD and table.full_deck >> card & 1:
            table.deck[position] = card
            position += 1


@compiled
def awaits_first_move(table: Table) -> bool:
    if table.asks_for_cut:
        return table.phase == CUTTING
    return table.phase == BIDDING and table.seat == seat_after(table, table.dealer, 1)


@compiled
def clear_hand(table: Table) -> None:
    """An empty table, with the dealer's left to act."""
    for seat in range(MAX_PLAYERS):
        table.hands[seat] = table.played[seat] = table.voids[seat] = table.tricks[seat] = 0
        table.bids[seat] = NO_BID
    table.hand_size = table.hand_sizes[table.hand_index]
    table.play_count = 0
    table.turned_card = NO_CARD
    table.trump = NO_SUIT
    table.phase = CUTTING
    table.seat = seat_after(table, table.dealer, 1)
    clear_trick(table)


@compiled
def undealt_card(table: Table, depth: int) -> int:
    return table.deck[table.players * table.hand_size + depth]


@compiled
def turn_up(table: Table, card: int) -> None:
    table.turned_card = card
    table.trump = suit_of(card)
    table.phase = BIDDING


@compiled
def turned_cards(table: Table) -> int:
    """The turned card as a set, which is empty before the cut."""
    return 0 if table.turned_card == NO_CARD else 1 << table.turned_card
