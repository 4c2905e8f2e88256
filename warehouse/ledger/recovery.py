"""Bring back what the public file holds and the warehouse lacks, after a restore or an edit."""

from dataclasses import dataclass
from typing import Any

import duckdb

from diffgen.errors import DiffgenError
from warehouse.ledger import chain, released_tables
from warehouse.ledger.anchor import find_anchor
from warehouse.ledger.audit import audit_public
from warehouse.storage import audit_schema, stored_tables
from warehouse.storage.database import Warehouse
from warehouse.storage.public_file import attached, open_public, public_path
from warehouse.storage.status import HELD, PUBLISHED, statuses
from warehouse.storage.views import refresh_views, written_views


@dataclass(frozen=True)
class Recovery:
    """The result of a recovery.

    `recovered` counts the entries of the chain that only the public file had. `mended` has the
    problems that the audit found before.
    """

    recovered: int
    mended: list[str]


def recover(warehouse: Warehouse) -> Recovery:
    """Copy the public file's history back. Either the audit then passes, or no row is changed."""
    path, connection = find_anchor(warehouse) or public_path(warehouse.path), warehouse.connection
    with open_public(path) as public:
        published = chain.hashes(public)
        if damage := chain.breaks(public) or released_tables.altered_tables(public):
            raise DiffgenError(
                f"{path.name} cannot be recovered from: {damage[0]}. Put back a sound copy of it. "
                "If the warehouse itself is whole, `diffgen publish` writes one."
            )
        listed = released_tables.entries(public, f"status = '{PUBLISHED}'")
        withheld = {n for n, status in statuses(public).items() if status != PUBLISHED}
    audit_schema.create_public_schemas(connection, warehouse.catalog)
    own = chain.hashes(connection)
    if own[: len(published)] != published[: len(own)]:
        raise DiffgenError(
            f"This warehouse is not an earlier state of {path.name}. Restore a backup of the "
            "warehouse that made it, or move the warehouse away and recover into a new one."
        )
    # The audit tries each view, and one over a lost table would end a transaction.
    mended = audit_public(connection).problems
    if not mended and len(own) >= len(published):
        return Recovery(0, [])
    damaged = _damaged_tables(connection, listed, withheld)
    try:
        with attached(connection, path, "diffgen_public"), warehouse.transaction():
            _copy_back(warehouse, damaged, withheld)
            if (
                left := released_tables.altered_tables(connection)
                or audit_public(connection).problems
            ):
                raise DiffgenError(
                    f"Nothing was recovered: {left[0]}, and {path.name} cannot mend that. "
                    "Restore a backup of the warehouse, and recover again."
                )
    except duckdb.CatalogException as error:
        raise DiffgenError(
            f"Nothing was recovered, as something else has a published name. Rename it. {error}"
        ) from None
    return Recovery(max(0, len(published) - len(own)), mended)


def _copy_back(warehouse: Warehouse, damaged: list[dict[str, Any]], withheld: set[int]) -> None:
    """Overwrite the warehouse's entries with the public file's, which may be of format 1.

    Entries that were stored and not yet published stay. So does a version that the public file has
    no details of, if the warehouse's own record of it is sound.
    """
    connection, run = warehouse.connection, warehouse.connection.execute
    kept = [n for n in withheld if chain.is_as_chained(connection, n)]
    known = warehouse.rows(
        "SELECT table_name FROM duckdb_tables() WHERE database_name = 'diffgen_public'"
    )
    for table, key in audit_schema.ENTRY_KEYS.items():
        if {"table_name": table} in known:
            owner = "releases" if key == "release_id" else table
            taken = f"{key} IN (SELECT {key} FROM diffgen_public.audit.{owner})"
            taken += f" AND NOT list_contains({kept}, {key})" if key == "release_id" else ""
            run(f"DELETE FROM audit.{table} WHERE {taken}")
            run(
                f"INSERT INTO audit.{table} BY NAME FROM diffgen_public.audit.{table} WHERE {taken}"
            )
    for entry in damaged:
        stored_tables.remove(connection, entry)
    for entry in damaged:
        if entry["status"] == PUBLISHED:
            stored_tables.copy_from(connection, "diffgen_public", entry)
    if not released_tables.removed_tables(connection):
        refresh_views(connection)


def _damaged_tables(
    connection: duckdb.DuckDBPyConnection, published: list[dict[str, Any]], withheld: set[int]
) -> list[dict[str, Any]]:
    """The damaged tables. A published one is copied back, and any other can only be dropped."""
    unpublished = [
        entry | {"status": HELD}
        for entry in released_tables.entries(connection)
        if entry["release_id"] in withheld
    ]
    written = written_views(connection)
    return [
        entry
        for entry in (*published, *unpublished)
        if released_tables.table_damage(connection, entry, written)
    ]
