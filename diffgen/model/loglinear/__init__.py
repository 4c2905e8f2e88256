"""The default estimator: a chain of log-linear conditionals. Start at `estimator.py`."""
