"""The rules once more, in plain Python and sharing nothing with the engine."""

LOW, HIGH = 52, 53


def suit(card):
    return None if card >= LOW else card // 13


class Referee:
    """Follows one hand. `seen` counts the rare cases as they come up."""

    def __init__(self, rules, size, dealer, deck, seen):
        self.rules, self.size, self.seen = rules, size, seen
        self.players = players = rules.num_players
        self.seat = (dealer + 1) % players
        self.hands = [
            set(deck[(seat - self.seat) % players : players * size : players]) for seat in range(players)
        ]
        self.undealt = deck[players * size :]
        self.turned = None if rules.cut else self.undealt[0]
        self.bids, self.tricks, self.trick = {}, [0] * players, []

    def legal(self):
        if self.turned is None:
            return {67, 68}
        if len(self.bids) < self.players:
            return set(range(54, 54 + self.size))
        hand = self.hands[self.seat]
        if not self.trick:
            return hand
        lead, trump = self.trick[0][1], suit(self.turned)
        wanted = trump if lead >= LOW and self.rules.bluke_lead == "trump" else suit(lead)
        following = {card for card in hand if wanted is not None and suit(card) == wanted}
        blukes = hand & {LOW, HIGH}
        if lead >= LOW:
            self.seen[f"bluke led, {self.rules.bluke_lead}, trump is {trump is not None}"] += 1
        self.seen["a bluke beside cards that follow"] += bool(following and blukes)
        self.seen["trump led, a bluke but no trump"] += bool(suit(lead) == trump and blukes and not following)
        return following | blukes if following else hand

    def apply(self, action, turned):
        if action >= 67:
            assert turned == self.undealt[0] if action == 67 else turned in self.undealt[1:]
            self.turned = turned
            return
        if action >= 54:
            self.bids[self.seat] = action - 53
        else:
            self.hands[self.seat].remove(action)
            self.trick.append((self.seat, action))
        self.seat = (self.seat + 1) % self.players
        if len(self.trick) == self.players:
            self.seat, _ = max(self.trick, key=lambda play: self.strength(play[1]))
            self.seen["both blukes in a trick"] += {LOW, HIGH} <= {card for _, card in self.trick}
            self.tricks[self.seat] += 1
            self.trick = []

    def strength(self, card):
        return (
            card == HIGH,
            card == LOW,
            suit(card) == suit(self.turned),
            suit(card) == suit(self.trick[0][1]),
            card,
        )

    def points(self, seat):
        bid, taken = self.bids[seat], self.tricks[seat]
        if taken >= bid:
            self.seen["overtricks" if taken > bid else "exact bid"] += 1
            return 10 * bid + taken - bid
        self.seen[f"set, {self.rules.set_penalty}"] += 1
        return -10 * (bid if self.rules.set_penalty == "bid" else bid - taken)
