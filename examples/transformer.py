"""Train a small transformer on the `cards` encoder, and score it against `heuristic`.

python examples/transformer.py --minutes 5
"""

import torch
import tyro
from torch import Tensor, nn

from bluke_agents import BodyOutput, evaluate, train

HELD = 20  # the column of the `cards` encoder that marks a card in the hand
MOST_HELD = 13


class Transformer(nn.Module):
    """Attention among the cards held and a token for all else: 14 tokens cost far less than 55."""

    def __init__(self, shape: tuple[int, ...], width: int = 32, layers: int = 2) -> None:
        super().__init__()
        columns = shape[1]
        self.embed_card = nn.Linear(columns, width)
        self.embed_table = nn.Sequential(
            nn.Linear(columns, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )
        self.layers = nn.ModuleList(Layer(width) for _ in range(layers))
        self.score = nn.Linear(width, 1)
        self.summary = nn.Sequential(nn.Linear(2 * width, 4 * width), nn.ReLU())

    def forward(self, observations: Tensor) -> BodyOutput:
        cards, table = observations[:, :-1], observations[:, -1]
        is_held, ids = cards[:, :, HELD].topk(MOST_HELD)
        held = cards[torch.arange(cards.shape[0], device=ids.device)[:, None], ids]
        tokens = torch.cat([self.embed_table(table)[:, None], self.embed_card(held)], 1)
        is_token = torch.cat([torch.ones_like(is_held[:, :1]), is_held], 1) > 0
        for layer in self.layers:
            tokens = layer(tokens, is_token)

        hand = (tokens[:, 1:] * is_held[:, :, None]).sum(1) / 4
        scores = self.score(tokens[:, 1:]).squeeze(2)
        logits = scores.new_zeros(cards.shape[:2]).scatter(1, ids, scores)
        return BodyOutput(self.summary(torch.cat([tokens[:, 0], hand], 1)), cards=logits)


class Layer(nn.Module):
    """Self-attention with one head, and then a perceptron on each token."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.perceptron = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor, is_token: Tensor) -> Tensor:
        queries, keys, values = self.project(tokens).chunk(3, 2)
        affinities = queries @ keys.mT / queries.shape[2] ** 0.5
        tokens = tokens + affinities.masked_fill(~is_token[:, None], -1e9).softmax(2) @ values
        return tokens + self.perceptron(tokens)


def main(minutes: float = 5, config: str = "quick", seed: int = 0, deals: int = 200) -> None:
    run = train(config, network=Transformer, encoder="cards", minutes=minutes, tables=1024, seed=seed)
    print(f"{run.folder} learned from {run.metrics[-1]['choices']:,} choices")
    for players in (2, 3, 4):
        result = evaluate(run.agent, "heuristic", deals=deals, num_players=players)
        low, high = result.margin_ci95
        print(f"{players} players: {result.margin:+.0f} a match, from {low:+.0f} to {high:+.0f}")


if __name__ == "__main__":
    tyro.cli(main)
