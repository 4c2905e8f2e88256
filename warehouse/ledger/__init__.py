"""This package keeps budgets and charges, and the hash chain that shows their history is whole."""
