"""The DuckDB warehouse: it loads and reads sources, keeps the ledger, and publishes releases."""

from warehouse.pickles import register_old_modules

register_old_modules()
