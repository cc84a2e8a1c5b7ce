"""Search on top of a network."""
