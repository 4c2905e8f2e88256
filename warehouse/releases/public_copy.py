"""Copy what may be published into a draft of the public file. Nothing else enters that file.

Only tables that a published version recorded are copied, whatever else the schemas have gained.
"""

from pathlib import Path
from typing import Any

from diffgen.errors import DiffgenError
from warehouse.ledger import chain, released_tables
from warehouse.releases.comments import write_comments
from warehouse.storage import audit_schema, sql, stored_tables
from warehouse.storage.database import Warehouse
from warehouse.storage.status import PUBLISHED, VERSIONS
from warehouse.storage.views import refresh_views, written_views

# The versions whose details may be seen.
_PUBLISHED_IDS = f"(SELECT release_id FROM ({VERSIONS}) WHERE status = '{PUBLISHED}')"
# When each field of `audit.releases` is shown, if not always. `chain.py` says why of the seal.
_SHOWN = dict.fromkeys(audit_schema.DETAILS, f"release_id IN {_PUBLISHED_IDS}")
_SHOWN["seal"] = f"release_id IN {_PUBLISHED_IDS} OR request_tag IS NOT NULL"


def damage_error(damage: str) -> DiffgenError:
    return DiffgenError(
        f"In the warehouse, {damage}. `diffgen recover` brings back what was published."
    )


def unredacted(warehouse: Warehouse) -> list[int]:
    """The unpublished versions of formats 1 and 2 whose outlines are not yet in the chain."""
    rows = warehouse.rows(
        "SELECT release_id FROM audit.releases "
        f"WHERE request_tag IS NULL AND release_id NOT IN {_PUBLISHED_IDS} "
        f"AND release_id NOT IN (SELECT id FROM audit.chain WHERE kind = '{chain.REDACTION}') "
        "ORDER BY 1"
    )
    return [row["release_id"] for row in rows]


def redact_old_versions(warehouse: Warehouse) -> None:
    """Chain the outline of each unpublished version of format 1 or 2. `chain.py` says why."""
    with warehouse.transaction():
        for number in unredacted(warehouse):
            if not chain.is_as_chained(warehouse.connection, number):
                raise damage_error(f"release {number} was edited")
            chain.redact(warehouse, number)


def copy_public_data(warehouse: Warehouse, draft: Path) -> None:
    """Bring a draft up to the warehouse's history and its published tables."""
    connection, catalog = warehouse.connection, warehouse.catalog
    # The oldest storage version lets analysts use any DuckDB since 1.0.
    options = "STORAGE_VERSION 'v1.0.0'"
    connection.execute(f"ATTACH {sql.text(str(draft))} AS diffgen_public ({options})")
    try:
        audit_schema.create_public_schemas(connection, "diffgen_public")
        added = _sound_additions(warehouse)
        with warehouse.transaction():
            _copy_history(warehouse)
        # Released texts repeat, so a dictionary suits them. Trying FSST too takes a third longer.
        connection.execute("USE diffgen_public; SET disabled_compression_methods = 'fsst'")
        with warehouse.transaction():
            for entry in added:
                stored_tables.copy_from(connection, catalog, entry)
            views = refresh_views(connection, {entry["name"] for entry in added})
            write_comments(connection, added, views)
        connection.execute("RESET disabled_compression_methods; CHECKPOINT diffgen_public")
    finally:
        connection.execute("RESET disabled_compression_methods")
        connection.execute(f"USE {sql.name(catalog)}; DETACH diffgen_public")


def _sound_additions(warehouse: Warehouse) -> list[dict[str, Any]]:
    """The published tables that the draft lacks. If any was edited, publishing is refused."""
    connection = warehouse.connection
    new = "release_id NOT IN (SELECT release_id FROM diffgen_public.audit.tables)"
    for row in warehouse.rows(f"SELECT release_id FROM {_PUBLISHED_IDS} WHERE {new}"):
        if not chain.is_as_chained(connection, row["release_id"]):
            raise damage_error(f"release {row['release_id']} was edited")
    added = released_tables.entries(connection, f"status = '{PUBLISHED}' AND {new}")
    written = written_views(connection)
    for entry in added:
        if change := released_tables.table_damage(connection, entry, written):
            raise damage_error(change)
    return added


def _copy_history(warehouse: Warehouse) -> None:
    """Copy the audit rows that the draft lacks, without the details of unpublished versions."""
    run, is_open = warehouse.connection.execute, f"release_id IN {_PUBLISHED_IDS}"
    run(f"DELETE FROM diffgen_public.audit.releases WHERE spec IS NULL AND {is_open}")
    for table, key in audit_schema.ENTRY_KEYS.items():
        target = f"diffgen_public.audit.{table}"
        columns = ", ".join(
            f"CASE WHEN {_SHOWN[name]} THEN {name} END AS {name}"
            if table == "releases" and name in _SHOWN
            else sql.name(name)
            for name in audit_schema.audit_columns(table)
        )
        run(
            f"INSERT INTO {target} BY NAME SELECT {columns} FROM audit.{table} "
            f"WHERE {key} NOT IN (SELECT {key} FROM {target}) "
            f"AND {is_open if table in ('steps', 'tables') else 'true'} ORDER BY {table}.rowid"
        )
    run("DELETE FROM diffgen_public.audit.format")
    warehouse.insert("diffgen_public.audit.format", {"version": audit_schema.FORMAT_VERSION})
