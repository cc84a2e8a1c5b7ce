"""A stand-in for a language model."""

import zlib


def answer(prompt):
    """The same reply to the same prompt: mostly a legal move, and sometimes none."""
    moves = prompt.partition("Legal moves: ")[2].partition(".")[0].split(", ")
    number = zlib.crc32(prompt.encode())
    return "Hard to say." if number % 5 == 0 else f"Move: {moves[number % len(moves)]}"
