"""This package finds a source, reads it once into integer codes, and counts those codes.

`request.py` says what is to be read, and `opening.py` picks the engine for it. `snapshot.py` reads
the rows, and `counter.py` answers a method's questions about them, from `code_blocks.py` in DuckDB
and from `queried_codes.py` on Spark. `cell_sql/` has the SQL that turns one cell into its code.
"""
