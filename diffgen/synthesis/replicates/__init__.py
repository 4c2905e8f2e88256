"""Replicates: the released rows, reweighted to differ from themselves as from the source.

Start at `reweighting.py`. All of it reads noisy results alone, and so costs no privacy.
"""
