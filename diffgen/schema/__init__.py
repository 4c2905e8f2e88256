"""Public facts: tables, their columns and rules, the privacy unit, and its bound in each table.

Nothing in this package knows a budget, a method or a true count. Start at `tables.py`.
"""
