"""Make, copy and remove a released table, in whichever form it is stored.

A table is plain, or lies in a pack (`packing.py`), or is a view that expands another: rows that
repeat a sample (`repetition.py`), or replicates over their weights (`replicates.py`), which may
themselves be packed. All of this works on the connection's current catalog.
"""

import duckdb

from diffgen.spec.names import REPLICATES_SUFFIX
from warehouse.storage import packing, repetition, replicates, sql
from warehouse.storage.connection import fetch
from warehouse.storage.packing import IN_RELEASED
from warehouse.storage.repetition import ROWS_SUFFIX, SAMPLE_SUFFIX
from warehouse.storage.table_specs import TableRecord

# The names in `released` that have rows behind them: tables, and views whose source is there.
PRESENT = f"""(
    WITH tables AS (SELECT table_name FROM duckdb_tables() WHERE {IN_RELEASED}),
    views AS MATERIALIZED (SELECT view_name, sql FROM duckdb_views() WHERE {IN_RELEASED}),
    stored AS (
        FROM tables UNION ALL SELECT view_name FROM views
        WHERE regexp_extract(sql, '[.]"?({packing.PREFIX}[0-9a-f_]+)', 1) IN (FROM tables)
    )
    FROM stored UNION SELECT view_name FROM views
    WHERE regexp_extract(view_name, '^(.*_v[0-9]+(_.+)?){ROWS_SUFFIX}$', 1)
            || '{SAMPLE_SUFFIX}' IN (FROM tables)
        OR regexp_extract(view_name, '^(.*_v[0-9]+(_.+)?){REPLICATES_SUFFIX}$', 1)
            || '{replicates.WEIGHTS_SUFFIX}' IN (FROM stored)
)"""


def stored_name(
    connection: duckdb.DuckDBPyConnection, entry: TableRecord, catalog: str | None = None
) -> str:
    """The name under which a table's rows lie each once, in the current catalog or in another."""
    if replicates.is_replicates(entry):
        return replicates.weights_name(entry)
    if repetition.has_sample(connection, entry, catalog):
        return repetition.sample_name(entry)
    return str(entry["table_name"])


def view_query(connection: duckdb.DuckDBPyConnection, entry: TableRecord) -> str:
    """The query of a table whose `stored_name` is not its own."""
    form = replicates if replicates.is_replicates(entry) else repetition
    return str(form.view_query(connection, entry))


def finish(connection: duckdb.DuckDBPyConnection, entry: TableRecord, stored_as: str) -> None:
    """Pack a table that was just made, if it belongs in a pack, and give it any view."""
    if replicates.is_replicates(entry):
        # One query expands a whole pack, so its versions must have the same ids.
        ids = replicates.WeightsLayout.of_version(connection, entry).ids
        packing.pack(connection, {**entry, "table_name": stored_as}, ids)
    elif stored_as == entry["table_name"]:
        packing.pack(connection, entry)
    if stored_as != entry["table_name"]:
        view = sql.name("released", entry["table_name"])
        connection.execute(f"CREATE VIEW {view} AS {view_query(connection, entry)}")


def copy_from(connection: duckdb.DuckDBPyConnection, catalog: str, entry: TableRecord) -> None:
    """Copy a table from another catalog. Only what is stored is read."""
    name = stored_name(connection, entry, catalog)
    table = sql.name("released", name)
    connection.execute(f"CREATE TABLE {table} AS FROM {sql.name(catalog)}.{table}")
    finish(connection, entry, name)


def remove(connection: duckdb.DuckDBPyConnection, entry: TableRecord) -> None:
    """Drop whatever there is of a table."""
    for name in dict.fromkeys([entry["table_name"], stored_name(connection, entry)]):
        is_view = fetch(
            connection, f"SELECT 1 FROM duckdb_views() WHERE {IN_RELEASED} AND view_name = ?", name
        )
        table = sql.name("released", name)
        connection.execute(f"DROP {'VIEW' if is_view else 'TABLE'} IF EXISTS {table}")
    packing.unpack(connection, entry)
