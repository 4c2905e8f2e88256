"""Hold each released table to the digest that its release recorded."""

from typing import Any

import duckdb

from warehouse.ledger.chain import digest, is_as_chained
from warehouse.storage import packing, sql
from warehouse.storage.connection import fetch
from warehouse.storage.status import HELD, PUBLISHED, versions


def table_digest(connection: duckdb.DuckDBPyConnection, table: str) -> str:
    """A published table's column names, types and rows, whatever order the rows lie in."""
    quoted = sql.name("released", table)
    columns = [row[:2] for row in connection.execute(f"DESCRIBE {quoted}").fetchall()]
    cells = ", ".join(_spelled(name, kind) for name, kind in columns)
    rows = connection.execute(
        f"SELECT sha256(string_agg(h, '' ORDER BY h)) FROM "
        f"(SELECT sha256(concat({cells})) AS h FROM {quoted})"
    ).fetchall()
    return digest([columns, rows[0][0]])


def _spelled(name: str, kind: str) -> str:
    """Text carries its length, so that no two rows are spelled alike."""
    cell = sql.name(name)
    if kind == "VARCHAR":
        return f"strlen({cell}), ':', {cell}, ','"
    return f"{cell}, ','"


def entries(connection: duckdb.DuckDBPyConnection, where: str = "true") -> list[dict[str, Any]]:
    """Rows of `audit.tables`, each with its version."""
    return fetch(
        connection,
        f"FROM {versions(connection)} JOIN audit.tables USING (release_id) "
        f"WHERE {where} ORDER BY release_id, table_name",
    )


def removed_tables(connection: duckdb.DuckDBPyConnection) -> list[str]:
    """A version that is not published need not have its tables."""
    lost = entries(connection, f"status = '{PUBLISHED}' AND table_name NOT IN {packing.PRESENT}")
    return [entry["table_name"] for entry in lost]


def lost_versions(connection: duckdb.DuckDBPyConnection) -> list[dict[str, Any]]:
    """Those that a warehouse holds for approval with no tables, as after a restore."""
    return fetch(
        connection,
        f"FROM {versions(connection)} ANTI JOIN audit.tables USING (release_id) "
        f"WHERE status = '{HELD}' ORDER BY release_id",
    )


def change_to(connection: duckdb.DuckDBPyConnection, entry: dict[str, Any]) -> str | None:
    """What befell a table since its release. Reading a lost one ends a transaction."""
    said = f"released.{entry['table_name']} was"
    try:
        is_same = table_digest(connection, entry["table_name"]) == entry["digest"]
    except duckdb.CatalogException:
        return f"{said} removed"
    except duckdb.BinderException:
        is_same = False
    return None if is_same else f"{said} edited"


def altered_tables(connection: duckdb.DuckDBPyConnection) -> list[str]:
    removed = [f"released.{name} was removed" for name in removed_tables(connection)]
    present = entries(connection, f"table_name IN {packing.PRESENT}")
    return removed + [change for entry in present if (change := change_to(connection, entry))]


def damage_to(connection: duckdb.DuckDBPyConnection, release_id: int) -> str | None:
    """Why a stored version is not fit to publish."""
    if not is_as_chained(connection, release_id):
        return f"release {release_id} was edited"
    if not (own := entries(connection, f"release_id = {release_id:d}")):
        return f"release {release_id} has lost its tables"
    return next(filter(None, (change_to(connection, entry) for entry in own)), None)
