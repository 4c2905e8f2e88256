"""Make the warehouse hold all that the public file does, after a restore or an edit by hand."""

from dataclasses import dataclass
from typing import Any

import duckdb

from diffgen.errors import DiffgenError
from warehouse.ledger import chain, tables
from warehouse.ledger.anchor import find_anchor
from warehouse.ledger.audit import audit_public
from warehouse.storage import packing, schema, sql
from warehouse.storage.database import Warehouse
from warehouse.storage.public_file import attached, open_public, public_path
from warehouse.storage.status import HELD, PUBLISHED, statuses
from warehouse.storage.views import refresh_views


@dataclass(frozen=True)
class Recovery:
    """`recovered` counts the entries of the chain that only the public file had."""

    recovered: int
    mended: list[str]


def recover(warehouse: Warehouse) -> Recovery:
    """The warehouse passes its audit afterwards, or else none of its rows changes."""
    path, connection = find_anchor(warehouse) or public_path(warehouse.path), warehouse.connection
    with open_public(path) as public:
        published = chain.hashes(public)
        if damage := chain.breaks(public) or tables.altered_tables(public):
            raise DiffgenError(
                f"{path.name} cannot be recovered from: {damage[0]}. Put back a sound copy of it. "
                "If the warehouse itself is whole, `diffgen publish` writes one."
            )
        listed = tables.entries(public, f"status = '{PUBLISHED}'")
        withheld = {n for n, status in statuses(public).items() if status != PUBLISHED}
    schema.lay_out(connection, warehouse.catalog)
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
    spoiled = _spoiled(connection, listed, withheld)
    try:
        with attached(connection, path, "diffgen_public"), warehouse.transaction():
            _copy_back(warehouse, spoiled, withheld)
            if left := tables.altered_tables(connection) or audit_public(connection).problems:
                raise DiffgenError(
                    f"Nothing was recovered: {left[0]}, and {path.name} cannot mend that. "
                    "Restore a backup of the warehouse, and recover again."
                )
    except duckdb.CatalogException as error:
        raise DiffgenError(
            f"Nothing was recovered, as something else has a published name. Rename it. {error}"
        ) from None
    return Recovery(max(0, len(published) - len(own)), mended)


def _copy_back(warehouse: Warehouse, spoiled: list[dict[str, Any]], withheld: set[int]) -> None:
    """Entries that were stored and not yet published stay. The public file may be of format 1.

    So does a version that the public file has no details of, as far as the warehouse's is sound.
    """
    connection, run = warehouse.connection, warehouse.connection.execute
    kept = [n for n in withheld if chain.is_as_chained(connection, n)]
    known = warehouse.rows(
        "SELECT table_name FROM duckdb_tables() WHERE database_name = 'diffgen_public'"
    )
    for table, key in schema.ENTRY_KEYS.items():
        if {"table_name": table} in known:
            owner = "releases" if key == "release_id" else table
            taken = f"{key} IN (SELECT {key} FROM diffgen_public.audit.{owner})"
            taken += f" AND NOT list_contains({kept}, {key})" if key == "release_id" else ""
            run(f"DELETE FROM audit.{table} WHERE {taken}")
            run(
                f"INSERT INTO audit.{table} BY NAME FROM diffgen_public.audit.{table} WHERE {taken}"
            )
    for entry in spoiled:
        packing.remove(connection, entry)
    for entry in spoiled:
        if entry["status"] == PUBLISHED:
            table = sql.name("released", entry["table_name"])
            run(f"CREATE TABLE {table} AS FROM diffgen_public.{table}")
            packing.pack(connection, entry)
    if not tables.removed_tables(connection):
        refresh_views(connection)


def _spoiled(
    connection: duckdb.DuckDBPyConnection, published: list[dict[str, Any]], withheld: set[int]
) -> list[dict[str, Any]]:
    """The tables to write again, and those to drop, as there is no sound copy of them."""
    unpublished = [
        entry | {"status": HELD}
        for entry in tables.entries(connection)
        if entry["release_id"] in withheld
    ]
    return [entry for entry in (*published, *unpublished) if tables.change_to(connection, entry)]
