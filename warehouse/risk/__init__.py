"""Linkage risk, for the steward alone. It reads true values and writes temporary tables only."""

from warehouse.risk.assessment import Question, Risk, assess

__all__ = ["Question", "Risk", "assess"]
