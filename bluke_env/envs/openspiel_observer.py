"""What OpenSpiel's tools see of a state: the public part, the private parts, or both."""

from typing import Any

import numpy as np
import pyspiel

from bluke_env.encoders import Field, Layout, make_encoder
from bluke_env.engine.cards import NUM_CARDS
from bluke_env.engine.state import Array


class BlukeObserver:
    """A seat's own observation is `history` with perfect recall, and `compact` without.

    The public part alone is seat 0's less its hand. The private part is the cards dealt.
    """

    def __init__(self, players: int, kind: Any) -> None:
        self._encoder = make_encoder("history" if kind.perfect_recall else "compact")
        self._is_public = kind.public_info
        self._is_single = kind.private_info == pyspiel.PrivateInfoType.SINGLE_PLAYER
        self._all_seats = range(players if kind.private_info == pyspiel.PrivateInfoType.ALL_PLAYERS else 0)
        fields = list(self._encoder.layout.fields)
        if not (self._is_public and self._is_single):
            fields = [field for field in fields if self._is_public and field.name != "hand"]
            if seats := self._private_seats(0):
                fields.append(Field("dealt", (len(seats), NUM_CARDS)))
        self._layout = Layout(*fields) if fields else None
        self.tensor = None if self._layout is None else np.zeros(self._layout.size, np.float32)
        self.dict = self._split()

    def set_from(self, state: Any, player: int) -> None:
        if self.tensor is None:
            return
        self.tensor.fill(0)
        if self._is_public and self._is_single:
            if state.game is None:
                self.dict["hand"][list(state.dealt_to(player))] = 1
            else:
                self.tensor[:] = self._encoder.encode(state.game.view(player))
            return
        for row, seat in enumerate(self._private_seats(player)):
            self.dict["dealt"][row, list(state.dealt_to(seat))] = 1
        if self._is_public and state.game is not None:
            seen = self._encoder.layout.split(self._encoder.encode(state.game.view(0)))
            for name in seen.keys() & self.dict.keys():
                self.dict[name][...] = seen[name]

    def string_from(self, state: Any, player: int) -> str:
        private = [state.private_text(seat) for seat in self._private_seats(player)]
        return " | ".join([*private, state.public_text()] if self._is_public else private)

    def __setstate__(self, state: Any) -> None:
        """In a copy too, `dict` must share the tensor's memory."""
        self.__dict__ |= state
        self.dict = self._split()

    def _private_seats(self, player: int) -> range:
        return range(player, player + 1) if self._is_single else self._all_seats

    def _split(self) -> "dict[str, Array]":
        return {} if self._layout is None or self.tensor is None else self._layout.split(self.tensor)
