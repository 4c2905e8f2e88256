"""Find the tables that a source may read, so that what `load` recorded of them can be checked."""

import re

import duckdb

from warehouse.storage.names import fold_name


def names_read(connection: duckdb.DuckDBPyConnection, name: str) -> set[str]:
    """This name, and every name that its definition mentions, through any views and macros.

    It errs towards too many. DuckDB's own list is empty for a view with `USING` or `COLUMNS`.
    """
    definitions = connection.execute(
        """SELECT table_name, '' FROM duckdb_tables()
        UNION ALL SELECT view_name, sql FROM duckdb_views() WHERE NOT internal
            AND (schema_name, view_name) NOT IN (SELECT 'released', table_name FROM audit.tables)
        UNION ALL SELECT function_name, macro_definition FROM duckdb_functions()
            WHERE NOT internal AND macro_definition IS NOT NULL"""
    ).fetchall()
    known = [(fold_name(own), fold_name(text)) for own, text in definitions]
    found = new = {fold_name(name)}
    while new:
        texts = "\n".join(text for own, text in known if own in new)
        new = {own for own, _ in known if _mentions(texts, own)} - found
        found = found | new
    return found


def _mentions(text: str, name: str) -> bool:
    spelled = re.escape(name.replace('"', '""'))
    return bool(re.search(rf"(?<!\w){spelled}(?!\w)", text))
