"""Partition-based anonymity. It reads true counts, adds no noise, and feeds no release."""
