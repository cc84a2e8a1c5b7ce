"""One hand as an OpenSpiel game. Chance deals the cards; a `Game` takes over once a card is turned."""

import math
from collections.abc import Callable
from typing import Any

import pyspiel

from bluke_env.engine.actions import NUM_ACTIONS
from bluke_env.engine.cards import NUM_CARDS
from bluke_env.engine.scoring import points
from bluke_env.engine.state import MAX_PLAYERS
from bluke_env.envs.openspiel_observer import BlukeObserver
from bluke_env.errors import BlukeError, IllegalActionError, checked_choice, checked_integer
from bluke_env.game import Game
from bluke_env.rules import Rules
from bluke_env.text.notation import action_name

# One hand has one size, and chance turns the card, so there is nothing to cut.
# `players` is OpenSpiel's name for `num_players`. OpenSpiel fills in every default, so 0 means "not given".
PARAMETERS: dict[str, Any] = {"hand_size": 7, "players": 0} | {
    name: default for name, default in vars(Rules()).items() if name not in ("hand_sizes", "cut")
}

_GAME_TYPE = pyspiel.GameType(
    short_name="bluke",
    long_name="Bluke (one hand)",
    dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
    information=pyspiel.GameType.Information.IMPERFECT_INFORMATION,
    utility=pyspiel.GameType.Utility.ZERO_SUM,
    reward_model=pyspiel.GameType.RewardModel.TERMINAL,
    max_num_players=MAX_PLAYERS,
    min_num_players=2,
    provides_information_state_string=True,
    provides_information_state_tensor=True,
    provides_observation_string=True,
    provides_observation_tensor=True,
    parameter_specification=PARAMETERS,
)


def load_game(parameters: dict[str, Any]) -> Any:
    for name in parameters:
        checked_choice("the parameter", name, PARAMETERS)
    if "players" in parameters:
        parameters = _with_players(parameters["players"], parameters)
    _rules(parameters)
    return pyspiel.load_game("bluke", parameters)


def _with_players(players: Any, parameters: dict[str, Any]) -> dict[str, Any]:
    players = checked_integer("players", players, 2, MAX_PLAYERS)
    if parameters.get("num_players", players) != players:
        raise BlukeError(f"players={players} contradicts num_players={parameters['num_players']!r}")
    return parameters | {"players": players, "num_players": players}


def _rules(parameters: dict[str, Any]) -> Rules:
    options = PARAMETERS | parameters
    del options["players"]
    return Rules(hand_sizes=[options.pop("hand_size")], **options)


class BlukeGame(pyspiel.Game):
    """The last seat deals, so player 0 bids and leads first. Returns are margins."""

    def __init__(self, params: dict[str, Any] | None = None) -> None:
        params = dict(params or {})
        if players := params.pop("players", 0):
            if params.get("num_players") == PARAMETERS["num_players"]:
                del params["num_players"]
            params = _with_players(players, params)
        self.rules = _rules(params)
        size = self.rules.hand_sizes[0]
        widest = float(points(size, size, False) - points(size, 0, False))
        info = pyspiel.GameInfo(
            num_distinct_actions=NUM_ACTIONS,
            max_chance_outcomes=NUM_CARDS,
            num_players=self.rules.num_players,
            min_utility=-widest,
            max_utility=widest,
            utility_sum=0.0,
            max_game_length=self.rules.num_moves,
        )
        super().__init__(_GAME_TYPE, info, params)

    def new_initial_state(self) -> "BlukeState":
        return BlukeState(self)

    def max_chance_nodes_in_history(self) -> int:
        return self.rules.num_players * self.rules.hand_sizes[0] + 1

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> BlukeObserver:
        if params:
            raise BlukeError("Bluke's observer takes no parameters")
        kind = iig_obs_type or pyspiel.IIGObservationType(perfect_recall=False)
        return BlukeObserver(self.rules.num_players, kind)

    def __reduce__(self) -> tuple[Any, ...]:
        """OpenSpiel's own pickle restores only the C++ half."""
        return load_game, (self.get_parameters(),)


class BlukeState(pyspiel.State):
    """Chance deals each seat its cards in rising order, so that a deal has one history, not many."""

    def __init__(self, game: BlukeGame) -> None:
        super().__init__(game)
        self._rules = game.rules
        self._size = game.rules.hand_sizes[0]
        self._dealt: tuple[int, ...] = ()
        self.game: Game | None = None

    def dealt_to(self, seat: int) -> tuple[int, ...]:
        return self._dealt[seat * self._size : (seat + 1) * self._size]

    def current_player(self) -> int:
        if self.game is None:
            return pyspiel.PlayerId.CHANCE
        return pyspiel.PlayerId.TERMINAL if self.game.to_act is None else self.game.to_act

    def is_terminal(self) -> bool:
        return self.game is not None and self.game.is_over

    def chance_outcomes(self) -> list[tuple[int, float]]:
        seat, held = divmod(len(self._dealt), self._size)
        wanted = 1 if seat == self._rules.num_players else self._size - held
        floor = self._dealt[-1] if held else -1
        cards = [card for card in self._rules.deck if card > floor and card not in self._dealt]
        # The chance that a card is the lowest of the `wanted` still to be drawn from `cards`.
        return [
            (card, math.comb(len(cards) - 1 - index, wanted - 1) / math.comb(len(cards), wanted))
            for index, card in enumerate(cards[: len(cards) - wanted + 1])
        ]

    def returns(self) -> list[float]:
        players = self._rules.num_players
        scores = self.game.scores if self.game else (0,) * players
        return [(players * score - sum(scores)) / (players - 1) for score in scores]

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> "BlukeState":
        """A uniformly drawn state that `player` cannot tell from this one."""
        if self.game is None:
            raise BlukeError("a state can be resampled only once the cards are dealt")
        world = self.game.resample(player, int(sampler() * 2**53))
        state = self.get_game().new_initial_state()
        for seat in range(self._rules.num_players):
            view = world.view(seat)
            for card in sorted([*view.hand, *(card for who, card in view.plays if who == seat)]):
                state.apply_action(card)
        for action in (self._dealt[-1], *self.game.actions):
            state.apply_action(action)
        return state

    def _legal_actions(self, player: int) -> list[int]:
        return list(self.game.legal_actions) if self.game else []

    def _apply_action(self, action: int) -> None:
        if self.game is not None:
            self.game.apply(action)
            return
        if action not in dict(self.chance_outcomes()):
            raise IllegalActionError(f"chance cannot deal {action} now; see chance_outcomes()")
        self._dealt += (action,)
        players = self._rules.num_players
        if len(self._dealt) > players * self._size:
            one_at_a_time = (
                card for cards in zip(*map(self.dealt_to, range(players)), strict=True) for card in cards
            )
            deck = [*one_at_a_time, action, *(card for card in self._rules.deck if card not in self._dealt)]
            self.game = Game(self._rules, seed=0, dealer=players - 1, decks=[deck])

    def _action_to_string(self, player: int, action: int) -> str:
        return action_name(action)

    def describe(self, seat: int) -> str:
        return f"{self.private_text(seat)} | {self.public_text()}"

    def private_text(self, seat: int) -> str:
        return f"seat {seat} dealt {' '.join(map(action_name, self.dealt_to(seat)))}"

    def public_text(self) -> str:
        return ", ".join(map(action_name, (self._dealt[-1], *self.game.actions))) if self.game else ""

    def __str__(self) -> str:
        return "\n".join(map(self.describe, range(self._rules.num_players)))


pyspiel.register_game(_GAME_TYPE, BlukeGame)
