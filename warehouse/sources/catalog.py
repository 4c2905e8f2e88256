"""Find a table or view of the warehouse by any spelling of its name."""

import re
from dataclasses import dataclass
from typing import Any

from diffgen.errors import UsageError
from diffgen.spelling import nearest
from warehouse.storage import audit_schema, sql
from warehouse.storage.database import Warehouse
from warehouse.storage.lineage import names_read
from warehouse.storage.names import fold_name, join_name, name_parts

# Marks a table that `load` made. It goes with a dropped table, and follows a renamed one.
STAMP = "Made by diffgen load"


@dataclass(frozen=True)
class SourceTable:
    """A table or view of the warehouse that can be a source.

    Its `comment` holds the STAMP if `load` made it.
    """

    schema: str
    table: str
    is_view: bool
    comment: str

    @property
    def name(self) -> str:
        """The one spelling that the budget is kept under."""
        return join_name([self.schema, self.table])

    @property
    def sql(self) -> str:
        return sql.name(self.schema, self.table)


def look_up_table(warehouse: Warehouse, text: str) -> SourceTable | None:
    """The table or view that `text` names, or None."""
    tables = {table.name: table for table in all_tables(warehouse)}
    parts = name_parts(text)
    spellings = [parts, [text]]
    if len(parts) > 1 and fold_name(parts[0]) == fold_name(warehouse.catalog):
        spellings.append(parts[1:])
    return next((tables[name] for name in map(join_name, spellings) if name in tables), None)


def find_table(warehouse: Warehouse, text: str) -> SourceTable:
    """The table or view that `text` names. If there is none, the error suggests a near name."""
    if table := look_up_table(warehouse, text):
        return table
    if fold_name(name_parts(text)[0]) in audit_schema.SCHEMAS and len(name_parts(text)) > 1:
        raise UsageError(f"{text!r} is in one of diffgen's own schemas, which hold no sources.")
    known = [table.name for table in all_tables(warehouse)]
    raise UsageError(
        f"{warehouse.path.name} has no table or view {text!r}.{nearest(text, known)} "
        "`diffgen load FILE --table NAME` brings one in."
    )


def all_tables(warehouse: Warehouse) -> list[SourceTable]:
    rows = warehouse.rows(
        f"""SELECT * FROM (
            SELECT database_name, schema_name, table_name, false AS is_view, comment
            FROM duckdb_tables()
            UNION ALL SELECT database_name, schema_name, view_name, true, NULL
            FROM duckdb_views() WHERE NOT internal
        ) WHERE database_name = current_database()
            AND lower(schema_name) NOT IN {audit_schema.SCHEMAS}"""
    )
    return [
        SourceTable(row["schema_name"], row["table_name"], row["is_view"], row["comment"] or "")
        for row in rows
    ]


def has_declared_types(warehouse: Warehouse, table: SourceTable) -> bool:
    """Whether the steward may have chosen a table's column types, so that a draft may copy them.

    Those of a loaded table were inferred from cells, by `load` or by the writer of a Parquet file.
    A view may pass such types on.
    """
    loads = warehouse.rows("SELECT table_name FROM private.loads")
    loaded = STAMP in table.comment or table.name in {
        join_name([row["table_name"]]) for row in loads
    }
    return not (table.is_view or loaded)


def load_records(warehouse: Warehouse, comment: str) -> list[dict[str, Any]]:
    """The rows of `private.loads` for the table that has this comment, oldest first.

    They are found by the number in the comment's stamp, which survives a renaming.
    """
    if not (stamp := re.search(rf"{STAMP} #([0-9]+)", comment)):
        return []
    return warehouse.rows("FROM private.loads WHERE table_id = ? ORDER BY rowid", int(stamp[1]))


def base_tables(warehouse: Warehouse, source: SourceTable) -> list[SourceTable]:
    """A table itself, or the tables that a view may read."""
    if not source.is_view:
        return [source]
    names = names_read(warehouse.connection, source.table)
    return [table for table in all_tables(warehouse) if fold_name(table.table) in names]
