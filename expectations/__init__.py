"""This package checks a source before a charge and an output before it is stored.

Checks are Great Expectations suites: diffgen's own, the steward's own, and the one that a spec
implies. `claim.py` lists all that runs before a release, query or tree, and `discovery.py` before a
discovery.
"""
