"""The default method. Start at `algorithm.py`, which alone sees true counts."""
