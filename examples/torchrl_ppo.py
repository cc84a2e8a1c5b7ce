"""TorchRL's PPO by self-play, on the PettingZoo AEC environment.

pip install ".[torchrl]"
python examples/torchrl_ppo.py
"""

import torch
import tyro

import bluke_env

try:
    from tensordict import TensorDictBase
    from tensordict.nn import TensorDictModule
    from torchrl.envs import PettingZooWrapper
    from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
    from torchrl.objectives import ClipPPOLoss
except ModuleNotFoundError as error:
    raise SystemExit(f'{error.name} is not installed: run pip install ".[torchrl]"') from None

OBSERVATION = ("observation", "observation")
POINTS_PER_UNIT = 20


class SelfPlay:
    def __init__(self, hand_sizes: tuple[int, ...] = (4, 3)) -> None:
        self.table = bluke_env.env(num_players=2, hand_sizes=hand_sizes, canonical_suits=True)
        self.env = PettingZooWrapper(
            self.table, use_mask=True, group_map={"seats": self.table.possible_agents}, seed=0
        )
        size = self.table.encoder.layout.size
        self.actor = ProbabilisticActor(
            TensorDictModule(MLP(size, 69, num_cells=[128, 128]), [OBSERVATION], ["logits"]),
            in_keys={"logits": "logits", "mask": "action_mask"},
            distribution_class=MaskedCategorical,
            return_log_prob=True,
        )
        self.critic = ValueOperator(MLP(size, 1, num_cells=[128, 128]), [OBSERVATION])
        self.loss = ClipPPOLoss(self.actor, self.critic)
        self.optimizer = torch.optim.Adam(self.loss.parameters(), 1e-3)

    @torch.no_grad()
    def play_match(self) -> TensorDictBase:
        """The decisions of one match, in order, each with the points that its seat went on to score."""
        match = self.env.rollout(
            10_000, lambda tensordict: tensordict.set("seats", self.actor(tensordict["seats"]))
        )
        # A hand pays every seat when its last card falls, whoever plays it. So returns are summed over
        # all rows, and only then are the rows of waiting seats dropped.
        returns = match["next", "seats", "reward"].flip(0).cumsum(0).flip(0)
        seats = match["seats"].set("value_target", returns / POINTS_PER_UNIT)
        return seats[seats["mask"]]

    def learn(self, decisions: TensorDictBase) -> None:
        with torch.no_grad():
            decisions["advantage"] = decisions["value_target"] - self.critic(decisions)["state_value"]
        for _ in range(4):
            losses = self.loss(decisions)
            self.optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            self.optimizer.step()


def main(updates: int = 20, matches: int = 16) -> None:
    torch.manual_seed(0)
    trainer = SelfPlay()
    for update in range(1, updates + 1):
        played = [trainer.play_match() for _ in range(matches)]
        trainer.learn(TensorDictBase.cat(played))
        points = sum(match["value_target"][0].item() for match in played) * POINTS_PER_UNIT / matches
        print(f"update {update}: {points:+.1f} points a match for the first bidder")


if __name__ == "__main__":
    tyro.cli(main)
