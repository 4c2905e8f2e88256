"""This package measures how easily a table's people can be re-identified, for the steward alone.

It reads true values, spends no budget, and writes only temporary tables.
"""

from warehouse.risk.assessment import Question, Risk, assess

__all__ = ["Question", "Risk", "assess"]
