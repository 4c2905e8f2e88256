"""What a mechanism hands over: noisy marginals, their noise, and the steps that paid for them.

These records are all that crosses from `privacy/` to `model/` and `synthesis/`. They may be shared.
"""
