"""List the tables and foreign keys that lie beside a source, in the warehouse or in Postgres."""

from collections.abc import Sequence
from contextlib import suppress

import duckdb

from warehouse.sources.catalog import all_tables, base_tables, find_table
from warehouse.sources.declared_keys import DeclaredKey, ListedTable, Listing
from warehouse.sources.postgres.listing import list_postgres
from warehouse.sources.request import Source
from warehouse.storage.database import Warehouse
from warehouse.storage.names import fold_name, join_name

_HERE = "WHERE database_name = current_database()"


def list_tables(warehouse: Warehouse, sources: Sequence[Source]) -> Listing | None:
    """The listing of the database that holds all these sources. Files and Spark have none."""
    reads = [source.read for source in sources if source.read]
    if not reads:
        return _list_warehouse(warehouse, [source.name for source in sources])
    if all(source.in_postgres for source in sources):
        return list_postgres(str(reads[0].postgres), [str(read.table) for read in reads])
    return None


def _list_warehouse(warehouse: Warehouse, names: Sequence[str]) -> Listing:
    """It lacks the tables under a view that is asked for, as they hold that view's own rows."""
    asked = [find_table(warehouse, name) for name in names]
    hidden = {under for own in asked for under in base_tables(warehouse, own)} - {*asked}
    columns = {
        join_name([row["schema_name"], row["table_name"]]): tuple(row["names"])
        for row in warehouse.rows(
            "SELECT schema_name, table_name, list(column_name ORDER BY column_index) AS names "
            f"FROM duckdb_columns() {_HERE} AND NOT internal GROUP BY ALL"
        )
    }
    for view in (own for own in asked if own.is_view):
        # The catalog has a view's columns as they once were. One that is broken fails when read.
        with suppress(duckdb.Error):
            described = warehouse.rows(f"DESCRIBE FROM {view.sql}")
            columns[view.name] = tuple(row["column_name"] for row in described)
    constraints = warehouse.rows(f"FROM duckdb_constraints() {_HERE}")

    def declared(kind: str, table: str) -> list[tuple[str, ...]]:
        return [
            tuple(row["constraint_column_names"])
            for row in constraints
            if row["constraint_type"] == kind
            and join_name([row["schema_name"], row["table_name"]]) == table
        ]

    tables = {
        own.name: ListedTable(
            own.name,
            own.schema,
            own.table,
            columns.get(own.name, ()),
            next(iter(declared("PRIMARY KEY", own.name)), ()),
            own.is_view,
        )
        for own in sorted({*all_tables(warehouse)} - hidden, key=lambda own: own.name)
    }
    foreign_keys = []
    for row in (row for row in constraints if row["constraint_type"] == "FOREIGN KEY"):
        # DuckDB allows no foreign key across schemas.
        child = tables.get(join_name([row["schema_name"], row["table_name"]]))
        parent = tables.get(join_name([row["schema_name"], row["referenced_table"]]))
        if child and parent:
            own = _as_listed(child, row["constraint_column_names"])
            keys = _as_listed(parent, row["referenced_column_names"]) or parent.primary_key
            is_required = all((name,) in declared("NOT NULL", child.source) for name in own)
            foreign_keys.append(DeclaredKey(child, own, parent, keys, is_required))
    return Listing([tables[own.name] for own in asked], list(tables.values()), foreign_keys)


def _as_listed(table: ListedTable, names: Sequence[str]) -> tuple[str, ...]:
    """A constraint spells its columns as they were typed in it."""
    spellings = {fold_name(name): name for name in table.columns}
    return tuple(spellings.get(fold_name(name), name) for name in names)
