"""The DuckDB warehouse: it loads and reads sources, keeps the ledger, and publishes releases."""
