"""Check each released table against the digest that its release recorded."""

from collections.abc import Mapping
from typing import Any

import duckdb

from warehouse.ledger.chain import is_as_chained
from warehouse.ledger.digests import has_digest
from warehouse.storage import sql, stored_tables
from warehouse.storage.connection import fetch
from warehouse.storage.status import HELD, PUBLISHED, versions
from warehouse.storage.views import shows, written_views


def entries(connection: duckdb.DuckDBPyConnection, where: str = "true") -> list[dict[str, Any]]:
    """The rows of `audit.tables` that meet a condition, each joined to its version."""
    return fetch(
        connection,
        f"FROM {versions(connection)} JOIN audit.tables USING (release_id) "
        f"WHERE {where} ORDER BY release_id, table_name",
    )


def removed_tables(connection: duckdb.DuckDBPyConnection) -> list[str]:
    """The names of the published tables that are gone. An unpublished one need not be there."""
    lost = entries(
        connection, f"status = '{PUBLISHED}' AND table_name NOT IN {stored_tables.PRESENT}"
    )
    return [entry["table_name"] for entry in lost]


def lost_versions(connection: duckdb.DuckDBPyConnection) -> list[dict[str, Any]]:
    """The versions that await approval and have no tables, as after a restore."""
    return fetch(
        connection,
        f"FROM {versions(connection)} ANTI JOIN audit.tables USING (release_id) "
        f"WHERE status = '{HELD}' ORDER BY release_id",
    )


def table_damage(
    connection: duckdb.DuckDBPyConnection, entry: dict[str, Any], written: Mapping[str, str]
) -> str | None:
    """Say how a table was changed since its release, or return None.

    `written` is from `written_views`. Reading a table that is gone ends the current transaction.
    """
    said = f"released.{entry['table_name']} was"
    shown, stored = entry["table_name"], stored_tables.stored_name(connection, entry)
    try:
        is_same = has_digest(connection, stored, entry["digest"])
        if is_same and stored != shown:
            connection.execute(f"DESCRIBE {sql.name('released', shown)}")
            is_same = shows(connection, shown, stored_tables.view_query(connection, entry), written)
    except duckdb.CatalogException:
        return f"{said} removed"
    except duckdb.BinderException:
        is_same = False
    return None if is_same else f"{said} edited"


def altered_tables(connection: duckdb.DuckDBPyConnection) -> list[str]:
    """A sentence for each released table that was removed or edited."""
    removed = [f"released.{name} was removed" for name in removed_tables(connection)]
    present = entries(connection, f"table_name IN {stored_tables.PRESENT}")
    written = written_views(connection)
    return removed + list(filter(None, (table_damage(connection, e, written) for e in present)))


def release_damage(connection: duckdb.DuckDBPyConnection, release_id: int) -> str | None:
    """Say why a stored version is not fit to publish, or return None."""
    if not is_as_chained(connection, release_id):
        return f"release {release_id} was edited"
    if not (own := entries(connection, f"release_id = {release_id:d}")):
        return f"release {release_id} has lost its tables"
    written = written_views(connection)
    return next(filter(None, (table_damage(connection, entry, written) for entry in own)), None)
