"""The algorithms. Each plans its steps from public facts, then spends them through a meter."""
