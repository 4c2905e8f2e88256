"""Sums by group, with margins that cover the whole sum. Only `method.py` sees true values."""
