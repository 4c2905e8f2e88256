"""Measure privacy from outside. `experiment` says how, and `__main__` runs it."""
