"""Lay results out as tables, store them, publish them and read them back."""
