"""The game in words: notation, the moves that people type, and positions and matches as text."""
