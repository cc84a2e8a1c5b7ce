"""Comparing agents on duplicate deals."""
