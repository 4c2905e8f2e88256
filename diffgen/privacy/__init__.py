"""The code to audit: budgets, the meter, the mechanisms, and the interface to true counts.

True data comes in through `counting.py`, and leaves only through a method of `meter.Meter`.
docs/privacy.md has the proofs.
"""
