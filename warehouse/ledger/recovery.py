"""Make the warehouse hold all that the public file does, after a restore or an edit by hand."""

from dataclasses import dataclass

import duckdb

from diffgen.errors import DiffgenError
from warehouse.ledger import chain
from warehouse.ledger.anchor import find_anchor
from warehouse.ledger.audit import audit_public
from warehouse.storage import schema, sql
from warehouse.storage.database import Warehouse
from warehouse.storage.public_file import attached, open_public, public_path
from warehouse.storage.views import refresh_views


@dataclass(frozen=True)
class Recovery:
    """`recovered` counts the budgets, charges and releases that only the public file had."""

    recovered: int
    mended: list[str]


def recover(warehouse: Warehouse) -> Recovery:
    """The warehouse passes its audit afterwards, or else none of its rows changes."""
    path, connection = find_anchor(warehouse) or public_path(warehouse.path), warehouse.connection
    with open_public(path) as public:
        published = chain.hashes(public)
        if damage := chain.breaks(public) or chain.altered_tables(public):
            raise DiffgenError(
                f"{path.name} cannot be recovered from: {damage[0]}. Put back a sound copy of it. "
                "If the warehouse itself is whole, `diffgen publish` writes one."
            )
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
    try:
        with attached(connection, path, "diffgen_public"), warehouse.transaction():
            _copy_back(warehouse)
            if left := chain.altered_tables(connection) or audit_public(connection).problems:
                raise DiffgenError(
                    f"Nothing was recovered: {left[0]}, and {path.name} cannot mend that. "
                    "Restore a backup of the warehouse, and recover again."
                )
    except duckdb.CatalogException as error:
        raise DiffgenError(
            f"Nothing was recovered, as something else has a published name. Rename it. {error}"
        ) from None
    return Recovery(max(0, len(published) - len(own)), mended)


def _copy_back(warehouse: Warehouse) -> None:
    """Entries that were stored and not yet published stay. The public file may be of format 1."""
    run = warehouse.connection.execute
    for table, key in schema.ENTRY_KEYS.items():
        theirs = f"diffgen_public.audit.{table}"
        run(f"DELETE FROM audit.{table} WHERE {key} IN (SELECT {key} FROM {theirs})")
        run(f"INSERT INTO audit.{table} BY NAME FROM {theirs}")
    published = {row["table_name"] for row in warehouse.rows("FROM diffgen_public.audit.tables")}
    for name in published & chain.table_changes(warehouse.connection).keys():
        table = sql.name("released", name)
        run(f"CREATE OR REPLACE TABLE {table} AS FROM diffgen_public.{table}")
    if not chain.removed_tables(warehouse.connection):
        for row in warehouse.rows("SELECT DISTINCT name FROM audit.releases"):
            refresh_views(warehouse.connection, row["name"])
