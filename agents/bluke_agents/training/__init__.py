"""Self-play, and all else that the algorithms share."""
