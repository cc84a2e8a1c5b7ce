"""What an algorithm is, and the built-in ones."""
