"""Tie format 1's records of loads to their tables, and mark the columns that are ambiguous."""

import json
from typing import Any

import duckdb

from warehouse.storage import sql
from warehouse.storage.connection import fetch
from warehouse.storage.names import fold_name

Row = dict[str, Any]
STAMP_1 = "Made by diffgen load"


def number_tables(connection: duckdb.DuckDBPyConnection) -> None:
    """Give each loaded table a number, in its comment and in its records.

    Format 1 went by a table's name, so a renamed table is recognized by its columns alone.
    """
    loads = fetch(connection, "SELECT rowid AS place, * FROM private.loads ORDER BY rowid")
    last = {load["table_name"]: load for load in loads}
    tables = fetch(
        connection,
        """SELECT table_name, t.comment, list(column_name ORDER BY column_index) AS columns
        FROM duckdb_tables() t JOIN duckdb_columns() USING (database_name, schema_name, table_name)
        WHERE database_name = current_database() AND schema_name = 'main' AND contains(t.comment, ?)
        GROUP BY ALL ORDER BY ALL""",
        STAMP_1,
    )
    names = [fold_name(table["table_name"]) for table in tables]
    orphans = {
        tuple(column["name"] for column in json.loads(load["reading"])["columns"]): name
        for name, load in last.items()
        if name not in names
    }
    for number, (table, name) in enumerate(zip(tables, names, strict=True), 1):
        if load := last.get(name) or last.get(orphans.pop(tuple(table["columns"]), None)):
            stamp = sql.text(table["comment"].replace(STAMP_1, f"{STAMP_1} #{number}"))
            connection.execute(
                f"COMMENT ON TABLE {sql.name('main', table['table_name'])} IS {stamp}"
            )
            connection.execute(
                "UPDATE private.loads SET reading = ? WHERE rowid = ?",
                [json.dumps(_mark_ambiguous_styles(json.loads(load["reading"]))), load["place"]],
            )
            connection.execute(
                "UPDATE private.loads SET table_id = ? WHERE table_name = ?",
                [number, load["table_name"]],
            )


def _mark_ambiguous_styles(reading: Row) -> Row:
    """Mark each column as ambiguous if its file shows another decimal mark or date order.

    That errs towards too many, as the cells as they were written are gone.
    """
    shown = {column["style"] for column in reading["columns"]}
    shown |= {"point"} if reading["separator"] == "comma" else set()
    rivals = {"point": "comma", "comma": "point", "dmy": "mdy", "mdy": "dmy"}
    for column in reading["columns"]:
        if rivals.get(column["style"], "") in shown:
            column["doubt"] = "--date-order" if column["kind"] == "date" else "--decimal"
    return reading
