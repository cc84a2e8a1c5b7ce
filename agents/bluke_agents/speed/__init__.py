"""Benchmarks of speed and size, with the peers measured in the same run."""
