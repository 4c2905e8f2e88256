"""Budgets and charges, and the hash chain that shows that their history is whole."""
