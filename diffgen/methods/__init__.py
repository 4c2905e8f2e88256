"""The algorithms. Each plans its steps from public facts, and then spends them through a meter.

pyproject.toml lists the few modules here that can reach true counts. The others see only public
facts and noisy results.
"""
