"""Names as the pages print them."""

import re
from collections.abc import Sequence

from bluke_env.text.notation import as_typed
from bluke_env.text.table import display_names

_FITS = 14  # characters, on a phone
_LONGEST = 17
_PIECE = re.compile(r"[^\W_]{1,10}|.")
_BLUKES = {"LB": "Lo Bluke", "HB": "Hi Bluke"}


def card_label(card: int) -> str:
    return _BLUKES.get(as_typed(card), as_typed(card))


def short_names(names: Sequence[str]) -> list[str]:
    """Long names cut down to what tells them apart: `runs/long-trial/seed1` may become `runs…seed1`."""
    pieces = [_PIECE.findall(name) for name in names]
    return display_names(
        [
            name if len(name) <= _FITS else _shortened(own, pieces)
            for name, own in zip(names, pieces, strict=True)
        ]
    )


def _shortened(own: list[str], everyone: list[list[str]]) -> str:
    partings = {_first_difference(own, other) for other in everyone if other != own} - {0}
    if not partings:
        name = "".join(own)
        return name if len(name) <= _LONGEST else f"{name[:6]}…{name[7 - _LONGEST :]}"
    # A name that another continues is told by its end.
    kept = {0, *(min(place, len(own) - 1) for place in partings)}
    kept |= {place + 1 for place in kept if not own[place].isalnum()}
    label = "".join(piece if place in kept else "…" for place, piece in enumerate(own))
    return re.sub("…+", "…", label)


def _first_difference(own: list[str], other: list[str]) -> int:
    differing = (place for place, pair in enumerate(zip(own, other, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(own), len(other)))
