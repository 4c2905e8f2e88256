"""Checks that refuse a source before the charge, where reading it would be unsafe or misleading.

They are plain functions that raise, and give no Great Expectations verdict. Most defend one rule:
how a row is read must not depend on any other row. `expectations/claim.py` runs them in order.
"""
