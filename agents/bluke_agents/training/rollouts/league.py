"""Who sits opposite the learner: itself, its past selves, or any agent."""

import copy

import numpy as np

from bluke_agents.networks.network import Network
from bluke_agents.players.base import Player
from bluke_agents.players.network_agent import NetworkAgent
from bluke_agents.players.seating import LEARNER, Seating
from bluke_agents.training.runs.config import PAST, SELF, TrainConfig
from bluke_env.engine.jit import compiled
from bluke_env.engine.rng import SEATING_STREAM, substream
from bluke_env.engine.state import MAX_PLAYERS, Array, TableArray


class League:
    """Draws each seat's occupant from the match's seed, so it holds for the match and across a resume."""

    def __init__(self, config: TrainConfig, fixed: dict[str, Player]) -> None:
        self._config = config
        mix = {name: weight for name, weight in config.opponents.items() if weight > 0}
        self._names = list(mix)
        self._thresholds = np.cumsum(list(mix.values()))[:-1] / sum(mix.values())
        self._fixed = fixed
        for player in fixed.values():
            player.expect(config.tables * MAX_PLAYERS)
        self.is_self_alone = self._names == [SELF]
        self.runs_python = any(agent.runs_python for agent in self._fixed.values())
        # An update is one hand with a choice in it.
        self._updates_before_hand = np.cumsum([0, *(size > 1 for size in config.hand_sizes)])
        self.snapshots: dict[int, Network] = {}  # number n was taken before update n × snapshot_every

    def keep_snapshot(self, network: Network, update: int) -> None:
        """Take a snapshot if one is due, and drop those that no match can still be using."""
        config = self._config
        if PAST in self._names and update % config.snapshot_every == 0:
            self.snapshots[update // config.snapshot_every] = copy.deepcopy(network)
            oldest = (update - len(config.hand_sizes)) // config.snapshot_every - config.snapshots
            self.snapshots = {number: each for number, each in self.snapshots.items() if number > oldest}

    def seat(self, seating: Seating, records: TableArray, update: int) -> None:
        if self.is_self_alone:
            return
        draws = np.empty((len(records), 3, MAX_PLAYERS))
        _fill_draws(records, draws)
        picks = np.searchsorted(self._thresholds, draws[:, 0], side="right")
        occupants, names = seating.occupants, list[str]()
        agents = list[Player]()
        occupants.fill(LEARNER)
        for index, name in enumerate(self._names):
            if name == PAST:
                numbers = self._snapshot_numbers(records, draws[:, 1], update)
                for number in np.unique(numbers[picks == index]).tolist():
                    occupants[(picks == index) & (numbers == number)] = len(agents)
                    agents.append(NetworkAgent(weights=self.snapshots[number], temperature=1.0))
                    names.append(name)
            elif name != SELF:
                occupants[picks == index] = len(agents)
                agents.append(self._fixed[name])
                names.append(name)
        occupants[np.arange(len(records)), (draws[:, 2, 0] * records["players"]).astype(int)] = LEARNER
        seating.players, seating.state_names = agents, dict(zip(agents, names, strict=True))

    def _snapshot_numbers(self, records: TableArray, draws: Array, update: int) -> Array:
        """One of the snapshots that were the latest when the match began."""
        newest = (
            np.maximum(update - self._updates_before_hand[records["hand_index"]], 0)[:, None]
            // self._config.snapshot_every
        )
        return newest - (draws * np.minimum(newest + 1, self._config.snapshots)).astype(int)


@compiled
def _fill_draws(tables: TableArray, draws: Array) -> None:
    for row in range(len(tables)):
        stream = substream(tables[row].seed, SEATING_STREAM)
        for purpose in range(draws.shape[1]):
            for seat in range(MAX_PLAYERS):
                bits = substream(stream, purpose * MAX_PLAYERS + seat) >> np.uint64(11)
                draws[row, purpose, seat] = bits / 2.0**53
