"""This package reads a Postgres table into DuckDB, through Arrow's ADBC driver."""
