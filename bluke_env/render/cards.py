"""Card faces, backs and suit marks, drawn from shapes."""

import functools
import math

from PIL import Image, ImageDraw, ImageFont

from bluke_env.engine.cards import HIGH_BLUKE, LOW_BLUKE, NUM_RANKS
from bluke_env.text.notation import RANK_NAMES

CARD_WIDTH, CARD_HEIGHT = 66, 92

Points = list[tuple[float, float]]

_OVERSAMPLING = 4  # Pillow draws hard edges, so shapes are drawn large and shrunk
_INKS = ("#1c2530", "#c8322f", "#c8322f", "#1c2530")
_PAPER, _EDGE, _BACK, _BACK_LINES = "#fdfbf4", "#8f8a7b", "#27497d", "#7f9fd0"
_BLUKE_INKS = {LOW_BLUKE: "#4a5563", HIGH_BLUKE: "#7b3fc4"}


@functools.cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


@functools.cache
def card_image(card: int | None) -> Image.Image:
    """A card's face, or for None its back."""
    scale = _OVERSAMPLING
    image = Image.new("RGBA", (CARD_WIDTH * scale, CARD_HEIGHT * scale))
    pen = ImageDraw.Draw(image)
    pen.rounded_rectangle((0, 0, image.width - 1, image.height - 1), 7 * scale, _PAPER, _EDGE, scale)
    if card is None:
        pen.rounded_rectangle((5 * scale, 5 * scale, 61 * scale, 87 * scale), 4 * scale, _BACK)
        for row in range(7):
            for column in range(5):
                _fill(pen, [_DIAMOND], 13 + 10 * column, 13 + 11 * row, 4, _BACK_LINES)
    elif card >= LOW_BLUKE:
        ink = _BLUKE_INKS[card]
        _write(pen, "Hi" if card == HIGH_BLUKE else "Lo", 13, 14, 16, ink)
        _fill(pen, [_STAR], 13, 34, 9, ink)
        _fill(pen, [_STAR], 43, 54, 18, ink)
        _write(pen, "BLUKE", 42, 80, 11, ink)
    else:
        suit, rank = divmod(card, NUM_RANKS)
        _write(pen, RANK_NAMES[rank], 13, 14, 17 if len(RANK_NAMES[rank]) > 1 else 20, _INKS[suit])
        _fill(pen, _SUITS[suit], 13, 35, 8, _INKS[suit])
        _fill(pen, _SUITS[suit], 43, 65, 17, _INKS[suit])
    return image.resize((CARD_WIDTH, CARD_HEIGHT), Image.Resampling.LANCZOS)


def _write(pen: ImageDraw.ImageDraw, text: str, x: int, y: int, size: int, ink: str) -> None:
    scale = _OVERSAMPLING
    pen.text((x * scale, y * scale), text, ink, font(size * scale), anchor="mm", stroke_width=size // 10)


def _fill(
    pen: ImageDraw.ImageDraw, outlines: list[Points], x: float, y: float, radius: float, ink: str
) -> None:
    for outline in outlines:
        pen.polygon(
            [((x + a * radius) * _OVERSAMPLING, (y + b * radius) * _OVERSAMPLING) for a, b in outline], ink
        )


_ANGLES = [math.tau * step / 72 for step in range(72)]


def _circle(x: float, y: float, radius: float) -> Points:
    return [(x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in _ANGLES]


def _heart_depth(angle: float) -> float:
    height = 13 * math.cos(angle) - 5 * math.cos(2 * angle) - 2 * math.cos(3 * angle) - math.cos(4 * angle)
    return -(height + 2.5) / 15


_HEART = [(0.95 * math.sin(angle) ** 3, _heart_depth(angle)) for angle in _ANGLES]
_DIAMOND: Points = [(0, -1), (0.75, 0), (0, 1), (-0.75, 0)]
_STEM: Points = [(0, -0.2), (0.12, 0.7), (0.36, 1), (-0.36, 1), (-0.12, 0.7)]
_STAR = [
    (math.sin(math.tau * step / 10) * radius, -math.cos(math.tau * step / 10) * radius)
    for step, radius in enumerate((1, 0.45) * 5)
]
_SUITS: tuple[list[Points], ...] = (
    [_circle(0, -0.52, 0.45), _circle(-0.5, 0.2, 0.45), _circle(0.5, 0.2, 0.45), _circle(0, 0, 0.25), _STEM],
    [_DIAMOND],
    [_HEART],
    [[(0.95 * x, -0.85 * y - 0.2) for x, y in _HEART], _STEM],
)
