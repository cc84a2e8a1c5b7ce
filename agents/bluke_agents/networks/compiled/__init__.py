"""The built-in network in compiled code, for search and self-play."""
