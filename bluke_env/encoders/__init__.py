"""Observation encoders."""

from typing import Any

from bluke_env.encoders.base import Encoder
from bluke_env.encoders.cards import CardsEncoder
from bluke_env.encoders.compact import CompactEncoder
from bluke_env.encoders.history import HistoryEncoder
from bluke_env.encoders.layout import Field, Layout
from bluke_env.encoders.planes import PlanesEncoder
from bluke_env.encoders.slots import SlotsEncoder
from bluke_env.encoders.slots_v0 import SlotsV0Encoder
from bluke_env.errors import BlukeError, checked_choice

__all__ = ["Encoder", "Field", "Layout", "make_encoder"]

BUILT_IN_ENCODERS: dict[str, type[Encoder]] = {
    encoder.name: encoder
    for encoder in (CompactEncoder, HistoryEncoder, PlanesEncoder, CardsEncoder, SlotsEncoder, SlotsV0Encoder)
}
SLOT_ENCODERS = (SlotsEncoder.name, SlotsV0Encoder.name)


def make_encoder(encoder: Any) -> Encoder:
    """The encoder that an `encoder=` option names: a built-in name, or an `Encoder` of your own."""
    if isinstance(encoder, str):
        return BUILT_IN_ENCODERS[checked_choice("encoder", encoder, BUILT_IN_ENCODERS)]()
    if not isinstance(encoder, Encoder):
        raise BlukeError(
            f"encoder must be one of {', '.join(BUILT_IN_ENCODERS)} or an Encoder instance, not {encoder!r}"
        )
    if not (isinstance(getattr(encoder, "layout", None), Layout) and hasattr(encoder, "name")):
        raise BlukeError(f"encoder {type(encoder).__name__} must set `name`, and `layout` to a Layout")
    return encoder


def is_built_in(encoder: Encoder) -> bool:
    return type(encoder) is BUILT_IN_ENCODERS.get(encoder.name)
