"""Keep the small tables of a long series together, each behind a view of its own name.

DuckDB gives a table at least a block of 256 KB, and reads every table's record as it opens a file.
So versions whose tables have the same columns share one, a *pack*. All of this works on the
connection's current catalog.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence

import duckdb

from warehouse.storage import sql
from warehouse.storage.connection import fetch
from warehouse.storage.table_specs import TableRecord

# A name's first versions are plain tables, so that a file with few versions has no packs to puzzle
# over. Each costs at least a block.
PLAIN_VERSIONS = 12
# A table with more cells fills most of its blocks, so packing it would save little.
MAX_PACKED_CELLS = 500_000
PREFIX = "_pack_"
IN_RELEASED = "schema_name = 'released' AND database_name = current_database()"

# The length of each hash in a pack's name. Stored packs are found by it, so it cannot change.
_HASH_DIGITS = 12


def pack(
    connection: duckdb.DuckDBPyConnection, entry: TableRecord, traits: Sequence[str] = ()
) -> None:
    """Move a table that was just made into its pack, if it belongs in one.

    A pack's tables have the same columns, and the same `traits`.
    """
    if entry["version"] <= PLAIN_VERSIONS:
        return
    table = sql.name("released", entry["table_name"])
    columns = [row[:2] for row in connection.execute(f"DESCRIBE {table}").fetchall()]
    ((rows,),) = connection.execute(f"SELECT count(*) FROM {table}").fetchall()
    if not 0 < rows * len(columns) <= MAX_PACKED_CELLS:
        return
    family = _pack_prefix(entry["name"], entry["suffix"])
    shared = sql.name("released", f"{family}_{_short_hash([*columns, *traits])}")
    marked = f"SELECT {entry['version']:d} AS _version, * FROM {table}"
    connection.execute(
        f"""CREATE TABLE IF NOT EXISTS {shared} AS {marked} LIMIT 0;
        INSERT INTO {shared} {marked};
        DROP TABLE {table};
        CREATE VIEW {table} AS {view_query(shared, entry["version"])}"""
    )


def view_query(shared: str, version: int) -> str:
    """The query for one version's rows in a pack."""
    return f"SELECT * EXCLUDE (_version) FROM {shared} WHERE _version = {version:d}"


def packs_of(
    connection: duckdb.DuckDBPyConnection, name: str, suffixes: Iterable[str]
) -> dict[str, dict[int, str]]:
    """For each of a name's tables, the quoted name of the pack that holds each version."""
    return {
        suffix: {
            version: shared
            for shared in packs
            for (version,) in connection.execute(
                f"SELECT DISTINCT _version FROM {shared}"
            ).fetchall()
        }
        for suffix, packs in _packs(connection, name, suffixes).items()
    }


def unpack(connection: duckdb.DuckDBPyConnection, entry: TableRecord) -> None:
    """Delete a table's rows from any pack that has them."""
    for shared in _packs(connection, entry["name"], [entry["suffix"]])[entry["suffix"]]:
        connection.execute(f"DELETE FROM {shared} WHERE _version = {entry['version']:d}")
        if not fetch(connection, f"SELECT 1 FROM {shared} LIMIT 1"):
            connection.execute(f"DROP TABLE {shared}")


def _packs(
    connection: duckdb.DuckDBPyConnection, name: str, suffixes: Iterable[str]
) -> dict[str, list[str]]:
    listed = connection.execute(f"SELECT table_name FROM duckdb_tables() WHERE {IN_RELEASED}")
    tables, families = (
        listed.fetchall(),
        {suffix: _pack_prefix(name, suffix) for suffix in suffixes},
    )
    return {
        suffix: [sql.name("released", table) for (table,) in tables if table.startswith(family)]
        for suffix, family in families.items()
    }


def _pack_prefix(name: str, suffix: str) -> str:
    return PREFIX + _short_hash([name.lower(), suffix])


def _short_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:_HASH_DIGITS]
