"""What is made from a release's measurements: rows, published tables, verdicts and advice.

Its only inputs are public facts and noisy results, so it costs no privacy. Start at `release.py`.
"""
