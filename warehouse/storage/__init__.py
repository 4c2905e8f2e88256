"""The warehouse and the public file as DuckDB files: opening them, their tables and formats."""
