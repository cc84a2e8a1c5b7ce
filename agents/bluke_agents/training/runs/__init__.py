"""A run's settings, its folder and its plots."""
