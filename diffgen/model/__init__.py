"""Estimators, which fit a model to noisy measurements, and the models that rows are drawn from.

All of it is post-processing, and costs no privacy. `interface.py` says what an estimator must do,
and `estimators.py` which one each method's releases use. A model is never stored.
"""
