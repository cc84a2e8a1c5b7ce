"""A body that gives a logit for each card."""

from pathlib import Path

import pytest
import torch
from torch import nn

from bluke_agents import BodyOutput, make_agent, train
from bluke_agents.training.runs.config_file import read_settings, resolve
from bluke_env import BlukeError, Rules
from bluke_env.encoders.suits import relabel_action
from helpers import positions
from own_parts import Cards, mlp

pytestmark = pytest.mark.usefixtures("bluke")


def giving(answer):
    class Body(nn.Module):
        def __init__(self, shape):
            super().__init__()
            self.layers = mlp(shape)

        def forward(self, observations):
            return answer(self.layers(observations))

    return Body


def test_its_logits_alone_choose_the_card_by_the_ids_that_it_is_shown():
    liking = torch.randperm(54, generator=torch.Generator().manual_seed(0)).float()
    body = giving(lambda features: BodyOutput(features, liking.expand(len(features), -1)))
    agent, plays = train("smoke", network=body, encoder="cards", hand_sizes=[5]).agent, 0
    for game in positions(Rules(3, [9, 8, 7]), seed=0):
        view = game.view(game.to_act)
        if view.phase == "play":
            plays += len(view.legal_actions) > 1 and bool(view.trump)
            shown = {card: relabel_action(card, view.trump or 0) for card in view.legal_actions}
            assert agent.act(view) == max(shown, key=lambda card: liking[shown[card]])
    assert plays > 20


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda x: BodyOutput(x, x), r"cards as float logits of shape \[1, 54\], not .* \[1, 32\]"),
        (lambda x: BodyOutput(x, x.new_zeros(len(x), 54).long()), "cards as float logits.*int64"),
        (lambda x: BodyOutput(x, x.new_full((len(x), 54), torch.nan)), "NaN"),
        (lambda x: BodyOutput(x[:, None]), "float features of shape"),
        (lambda x: (x, x), "bare or in a BodyOutput, but it returned tuple"),
        (lambda x: BodyOutput(x, state=x), r"needs a method initial_state\(rows\)"),
    ],
)
def test_a_wrong_answer_is_named_before_any_folder_is_made(answer, cause):
    with pytest.raises(BlukeError, match=f"network .*Body .*{cause}"):
        train("smoke", "run", network=giving(answer))
    assert not Path("run").exists()


def test_a_body_may_mask_the_cards_that_are_not_held_with_minus_infinity():
    class Masking(nn.Module):
        def __init__(self, shape):
            super().__init__()
            self.layers, self.score = mlp(shape), nn.Linear(32, 54)

        def forward(self, observations):
            features = self.layers(observations)
            return BodyOutput(
                features, self.score(features).masked_fill(observations[:, :54] == 0, -torch.inf)
            )

    run = train("smoke", "run", network=Masking, encoder="compact", hand_sizes=[4])
    assert run.metrics[-1]["entropy"] > 0
    make_agent("run", network=Masking)


def test_a_users_encoder_called_cards_is_not_taken_for_ours():
    train("smoke", "run", encoder=Cards, hand_sizes=[2])
    assert isinstance(make_agent("run", encoder=Cards).network.encoder, Cards)
    with pytest.raises(BlukeError, match="it needs the encoder 'cards'"):
        make_agent("run")


def test_a_config_from_a_run_before_our_encoder_means_the_users_and_a_new_one_ours():
    Path("stored.toml").write_text('format_version = 1\nencoder = "cards"')
    with pytest.raises(BlukeError, match="a file names the encoder 'cards"):
        train("stored.toml")
    Path("typed.toml").write_text('encoder = "cards"')
    assert resolve("", read_settings("typed.toml")).encoder == "cards"
