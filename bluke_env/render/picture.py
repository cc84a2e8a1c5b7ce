"""The table as a picture."""

import functools
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from bluke_env.engine.state import Array
from bluke_env.game import Game
from bluke_env.render.cards import CARD_HEIGHT, CARD_WIDTH, card_image, font
from bluke_env.text.notation import SUIT_NAMES
from bluke_env.view import PlayerView

WIDTH, HEIGHT = 1024, 640

Point = tuple[int, int]

_TEXT, _FAINT, _GOLD, _PLATE = "#f4f1e6", "#a9cbb8", "#f2c14e", "#0c2b20"
# Clockwise from the bottom: where a seat's cards, its name plate and its card in the trick are centred.
_BOTTOM = ((512, 574), (512, 491), (512, 386))
_LEFT = ((190, 292), (190, 375), (430, 320))
_TOP = ((512, 66), (512, 149), (512, 254))
_RIGHT = ((834, 292), (834, 375), (594, 320))
_PLACES = {2: (_BOTTOM, _TOP), 3: (_BOTTOM, _LEFT, _RIGHT), 4: (_BOTTOM, _LEFT, _TOP, _RIGHT)}


def table_picture(game: Game, seat: int | None = None) -> Array:
    """RGB pixels of the table from `seat`, which sits at the bottom; for None, with all hands open."""
    image = _felt().copy()
    players = game.rules.num_players
    view = game.view(seat or 0)
    # A finished trick stays on the table until the next lead.
    on_table = dict(view.trick or view.last_trick)
    for steps, (hand_at, plate_at, trick_at) in enumerate(_PLACES[players]):
        other = (view.seat + steps) % players
        hand = game.view(other).hand
        cards: Sequence[int | None] = (
            sorted(hand, reverse=True) if seat in (None, other) else [None] * len(hand)
        )
        _draw_fan(image, cards, hand_at, pitch=44 if steps == 0 else 23)
        _draw_plate(image, view, other, plate_at, highlighted=other == view.to_act or other in game.winners)
        if other in on_table:
            _draw_fan(image, [on_table[other]], trick_at)
    _draw_captions(image, view, game.winners)
    return np.array(image)


@functools.cache
def _felt() -> Image.Image:
    rows, columns = np.ogrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
    shade = ((rows**2 + columns**2) / 2)[..., None]
    return Image.fromarray(((1 - shade) * (34, 116, 80) + shade * (10, 54, 38)).astype(np.uint8))


def _draw_fan(image: Image.Image, cards: Sequence[int | None], centre: Point, pitch: int = 0) -> None:
    left = centre[0] - (CARD_WIDTH + pitch * (len(cards) - 1)) // 2
    for index, card in enumerate(cards):
        image.paste(card_image(card), (left + index * pitch, centre[1] - CARD_HEIGHT // 2), card_image(card))


def _draw_plate(image: Image.Image, view: PlayerView, seat: int, centre: Point, highlighted: bool) -> None:
    pen, (x, y) = ImageDraw.Draw(image), centre
    pen.rounded_rectangle((x - 110, y - 27, x + 110, y + 27), 10, _PLATE, _GOLD if highlighted else None, 2)
    pen.text((x - 98, y - 11), f"player_{seat}", _TEXT, font(17), anchor="lm")
    pen.text((x + 98, y - 11), f"{view.scores[seat]} points", _GOLD, font(17), anchor="rm")
    bid = view.bids[seat]
    progress = "no bid yet" if bid is None else f"bid {bid}, won {view.tricks_won[seat]}"
    pen.text((x - 98, y + 12), progress, _FAINT, font(15), anchor="lm")
    if seat == view.dealer:
        pen.text((x + 98, y + 12), "dealer", _FAINT, font(15), anchor="rm")


def _draw_captions(image: Image.Image, view: PlayerView, winners: Sequence[int]) -> None:
    pen = ImageDraw.Draw(image)
    _draw_fan(image, [view.turned_card], (57, 66))
    trump = "No trump" if view.trump is None else f"{SUIT_NAMES[view.trump].title()} are trump"
    pen.text(
        (104, 54), "Waiting for the cut" if view.turned_card is None else trump, _TEXT, font(20), anchor="lm"
    )
    pen.text((104, 80), "turned card", _FAINT, font(15), anchor="lm")
    hand = f"Hand {view.hand_index + 1} of {len(view.rules.hand_sizes)}"
    turn = f"player_{view.to_act} to {view.phase}"
    result = f"won by {', '.join(f'player_{seat}' for seat in winners)}"
    pen.text((WIDTH - 24, 54), hand, _TEXT, font(20), anchor="rm")
    pen.text((WIDTH - 24, 80), result if winners else turn, _FAINT, font(15), anchor="rm")
