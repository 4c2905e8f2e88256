"""Find a source, read it once into codes, and count them, in DuckDB or on Spark."""
