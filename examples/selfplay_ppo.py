"""Self-play PPO in one file, to copy and change.

python examples/selfplay_ppo.py

Two things set it apart from PPO for a single agent:
- Seats take turns and a hand pays them all at once, so advantages follow each seat's own decisions.
- Left to the policy gradient, the bids settle on one safe number before play is good enough to make more.
  So the network forecasts its tricks, and each bid starts from the points that the forecast expects of it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import tyro
from torch import Tensor, nn
from torch.nn import functional

from bluke_agents import Evaluation, PolicyAgent, evaluate
from bluke_env import BatchEnv, BatchStep, parse_action

NUM_ACTIONS = 69
MAX_TRICKS = 13
BIDS = slice(parse_action("bid 1"), parse_action("bid 13") + 1)
POINTS_PER_UNIT = 20  # the scale of rewards and values
LOGITS_PER_POINT = 0.5
MASKED = -1e9  # finite, so that an illegal action adds 0 to the entropy, not NaN


@dataclass(frozen=True)
class Args:
    seed: int = 0
    players: int = 2
    updates: int = 150
    threads: int = 1
    tables: int = 256
    steps: int = 128
    """choices at each table for an update"""
    width: int = 128
    epochs: int = 1
    minibatches: int = 32
    learning_rate: float = 2e-3
    gae_lambda: float = 0.6
    clip: float = 0.2
    entropy_weight: float = 0.03
    value_weight: float = 1.0
    forecast_weight: float = 1.0
    max_grad_norm: float = 1.0
    deals: int = 500
    """deal sets for the final score"""


class Network(nn.Module):
    bid_points: Tensor

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.actor = nn.Linear(width, NUM_ACTIONS)
        self.critic = nn.Linear(width, 1)
        self.forecaster = nn.Linear(width, MAX_TRICKS + 1)
        nn.init.zeros_(self.actor.weight)
        taken, bid = torch.arange(MAX_TRICKS + 1.0)[:, None], torch.arange(1, MAX_TRICKS + 1.0)
        self.register_buffer("bid_points", torch.where(taken >= bid, 10 * bid + taken - bid, -10 * bid))

    def heads(self, observations: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits, with the cards by slot; the value of the hand; logits of the tricks that a bidder takes."""
        hidden = self.body(observations.float())
        logits, forecast = self.actor(hidden), self.forecaster(hidden)
        expected_points = forecast.detach().softmax(1) @ self.bid_points
        head_start = functional.pad(LOGITS_PER_POINT * expected_points, (BIDS.start, NUM_ACTIONS - BIDS.stop))
        return logits + head_start, self.critic(hidden).squeeze(1), forecast

    def forward(self, observations: Tensor) -> Tensor:
        return self.heads(observations)[0]


def log_policy(logits: Tensor, slots: Tensor, masks: Tensor) -> Tensor:
    """The log-probability of each action id."""
    return logits.gather(1, slots.long()).masked_fill(masks == 0, MASKED).log_softmax(1)


class Rollout(NamedTuple):
    """Each field begins `[step, table]`."""

    observations: Tensor
    slots: Tensor
    masks: Tensor
    seats: Tensor
    actions: Tensor
    log_probabilities: Tensor
    values: Tensor
    hand_done: Tensor
    rewards: Tensor  # by seat
    tricks: Tensor  # by seat, where the hand is done


@torch.no_grad()
def play(batch: BatchEnv, step: BatchStep, network: Network, steps: int) -> tuple[Rollout, BatchStep]:
    """The network moves for every seat."""
    rows = []
    for _ in range(steps):
        seen = (step.observation, batch.action_slots().astype(np.int8), step.action_mask, step.seat)
        observations, slots, masks, seats = map(torch.from_numpy, seen)
        logits, values, _ = network.heads(observations)
        policy = log_policy(logits, slots, masks)
        actions = torch.multinomial(policy.exp(), 1)
        step = batch.step(actions[:, 0].numpy())
        outcome = map(torch.from_numpy, (step.hand_done, step.rewards / POINTS_PER_UNIT, step.tricks))
        taken = actions[:, 0], policy.gather(1, actions)[:, 0]
        rows.append(Rollout(observations, slots, masks, seats, *taken, values, *outcome))
    return Rollout(*map(torch.stack, zip(*rows, strict=True))), step


def look_back(rollout: Rollout, gae_lambda: float) -> tuple[Tensor, Tensor, Tensor]:
    """Each decision's advantage, the tricks that its seat ended with, and whether its hand ended at all.

    Cards and bids do not outlast their hand, so each hand is an episode, and nothing is discounted.
    """
    steps, tables = rollout.seats.shape
    advantages, final_tricks = torch.zeros(steps, tables), torch.zeros(steps, tables, dtype=torch.long)
    returns, tricks = torch.zeros_like(rollout.rewards[0]), torch.zeros_like(rollout.tricks[0])
    for now in reversed(range(steps)):
        mover, hand_done = (torch.arange(tables), rollout.seats[now]), rollout.hand_done[now, :, None]
        returns = torch.where(hand_done, rollout.rewards[now], returns)
        tricks = torch.where(hand_done, rollout.tricks[now], tricks)
        advantages[now], final_tricks[now] = returns[mover] - rollout.values[now], tricks[mover]
        # Only the mover's return changes: the other seats' wait for their own earlier decisions.
        returns[mover] = rollout.values[now] + gae_lambda * advantages[now]
    finished = rollout.hand_done.flip(0).cumsum(0).flip(0) > 0
    return advantages, final_tricks, finished


def learn(
    network: Network, optimizer: torch.optim.Optimizer, rollout: Rollout, args: Args, remaining: float
) -> dict[str, float]:
    """One PPO update, with `remaining` of the run to go. Returns figures to print."""
    advantages, final_tricks, finished = (each.flatten() for each in look_back(rollout, args.gae_lambda))
    moves = Rollout(*(each.flatten(0, 1) for each in rollout))
    returns, is_bid = moves.values + advantages, moves.actions >= BIDS.start
    usable = finished.nonzero()[:, 0]
    advantages = (advantages - advantages[usable].mean()) / (advantages[usable].std() + 1e-8)
    optimizer.param_groups[0]["lr"] = args.learning_rate * remaining

    for _ in range(args.epochs):
        for rows in usable[torch.randperm(len(usable))].chunk(args.minibatches):
            logits, values, forecast = network.heads(moves.observations[rows])
            policy = log_policy(logits, moves.slots[rows], moves.masks[rows])
            ratio = (policy.gather(1, moves.actions[rows, None])[:, 0] - moves.log_probabilities[rows]).exp()
            clipped = ratio.clamp(1 - args.clip, 1 + args.clip)
            policy_loss = -torch.min(ratio * advantages[rows], clipped * advantages[rows]).mean()
            entropy = -(policy.softmax(1) * policy).sum(1).mean()
            value_loss = functional.mse_loss(values, returns[rows])
            forecast_losses = functional.cross_entropy(forecast, final_tricks[rows], reduction="none")
            loss = (
                policy_loss
                - args.entropy_weight * remaining * entropy
                + args.value_weight * value_loss
                + args.forecast_weight * (forecast_losses * is_bid[rows]).mean()
            )
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), args.max_grad_norm, error_if_nonfinite=True)
            optimizer.step()

    bids = moves.actions[is_bid & finished] - BIDS.start + 1
    return {
        "mean bid": bids.float().mean().item(),
        "bids made": (final_tricks[is_bid & finished] >= bids).float().mean().item(),
        "entropy": entropy.item(),
        "explained variance": 1 - ((returns - moves.values)[usable].var() / returns[usable].var()).item(),
    }


def train(args: Args) -> Network:
    torch.manual_seed(args.seed)
    torch.set_num_threads(args.threads)
    batch = BatchEnv(
        args.tables,
        args.seed,
        num_players=args.players,
        encoder="slots",
        reward="margin",
        stagger=True,
        skip_forced=True,
    )
    network = Network(batch.encoder.layout.size, args.width)
    optimizer = torch.optim.Adam(network.parameters(), betas=(0.9, 0.99), fused=True)
    step = batch.reset()
    for update in range(args.updates):
        rollout, step = play(batch, step, network, args.steps)
        figures = learn(network, optimizer, rollout, args, remaining=1 - update / args.updates)
        if (update + 1) % 10 == 0:
            shown = ", ".join(f"{name} {value:.2f}" for name, value in figures.items())
            print(f"{(update + 1) * args.steps * args.tables:>10,} choices: {shown}", flush=True)
    return network


def main(args: Args) -> Evaluation:
    agent = PolicyAgent(train(args), encoder="slots", by_slot=True)
    result = evaluate(agent, "heuristic", deals=args.deals, num_players=args.players)
    low, high = result.margin_ci95
    print(f"against heuristic: {result.margin:+.1f} points a match, 95% interval [{low:+.1f}, {high:+.1f}]")
    return result


if __name__ == "__main__":
    main(tyro.cli(Args))
