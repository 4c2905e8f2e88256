"""Read a Postgres table into DuckDB, through Arrow's driver."""
