"""Estimators: each fits a model to noisy measurements, and rows are drawn from that model."""
