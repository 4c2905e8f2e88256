"""Work out how format 1's charges read their sources, which that format did not record."""

import json
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import duckdb

from warehouse.storage import sql
from warehouse.storage.connection import fetch
from warehouse.storage.lineage import names_read
from warehouse.storage.names import fold_name, name_parts

Row = dict[str, Any]

# Clocks that only format 1 had. It dated text by the day written, whatever the offset; and it let a
# folder above the source, such as `day=2025-03-01`, date every row.
OFFSETS_IGNORED, FROM_OUTER_FOLDER = "written, offsets ignored", "from a folder above"
_OFFSET = r"(?i):[0-9.]+ ?(z|utc|gmt|[+-][0-9:]+)\s*$"


def reconstruct_readings(connection: duckdb.DuckDBPyConnection) -> None:
    """A row of `private.readings` for each charge, with NULL for what cannot be known."""
    charges, places = defaultdict(list), defaultdict(list)
    for charge in fetch(connection, "FROM audit.ledger ORDER BY charge_id"):
        charges[charge["source"]].append(charge)
    for row in fetch(connection, "FROM private.locations ORDER BY rowid"):
        places[row["source"]].append(row["location"])
    for source, own in charges.items():
        described = _ask(connection, source, "DESCRIBE FROM {table}") or []
        # Each charge on an outside source added one place, in order. `recover` brought none back.
        locations: list[Any] = places[source]
        if len(locations) != len(own):
            locations = ["" if described and not locations else None] * len(own)
        dated = [charge for charge in own if charge["period_column"]]
        days = (
            _days(connection, dated[-1], places[source], described) if dated else (None, None, None)
        )
        connection.executemany(
            "INSERT INTO private.readings VALUES (?, ?, ?, ?, ?)",
            [(c["charge_id"], at, *days) for c, at in zip(own, locations, strict=True)],
        )


def _days(
    connection: duckdb.DuckDBPyConnection, charge: Row, places: list[str], described: list[Any]
) -> tuple[str | None, str | None, int | None]:
    """The clock, date order and first year of the period column, as the source stands now."""
    name = charge["period_column"]
    if places:
        outer = any(f"/{name}=" in fold_name(place) for place in places)
        return FROM_OUTER_FOLDER if outer else None, None, None
    source = charge["source"]
    type_name = next((row[1] for row in described if fold_name(row[0]) == name), None)
    loads = _loads(connection, source)
    columns = [column for load in loads for column in json.loads(load["reading"])["columns"]]
    loaded = [column for column in columns if fold_name(column["name"]) == name]
    if type_name is None:
        clock = None
    elif "TIME ZONE" in type_name:
        # One row without an offset makes `load` keep such a column as text.
        made = {load["name"]: load["loaded_at"] for load in reversed(loads)}
        replaced = any(_is_later(connection, moment, charge) for moment in made.values())
        clock = OFFSETS_IGNORED if replaced else "zoned"
    elif type_name.startswith(("DATE", "TIMESTAMP")):
        clock = "written"
    else:
        has_offset = f"regexp_matches({sql.name(name)}::VARCHAR, {sql.text(_OFFSET)})"
        offsets = _ask(connection, source, f"SELECT 1 FROM {{table}} WHERE {has_offset} LIMIT 1")
        clock = "written" if offsets == [] else OFFSETS_IGNORED
    order = " and ".join(sorted({column["style"] for column in loaded if column["style"]}))
    return clock, order or None, min(filter(None, (c["first_year"] for c in loaded)), default=None)


def _loads(connection: duckdb.DuckDBPyConnection, source: str) -> list[Row]:
    """The loads of text files into the source, or into the tables that it is a view of."""
    names = names_read(connection, name_parts(source)[-1])
    loads = fetch(
        connection,
        """SELECT l.*, coalesce(t.table_name, l.table_name) AS name FROM private.loads l
        LEFT JOIN duckdb_tables() t ON regexp_matches(t.comment, 'load #' || l.table_id || '\\b')
        WHERE format <> 'parquet' ORDER BY l.rowid""",
    )
    return [load for load in loads if fold_name(load["name"]) in names]


def _ask(connection: duckdb.DuckDBPyConnection, source: str, query: str) -> list[Any] | None:
    """Run a query on a source, or return None if it fails.

    It has a cursor of its own, since a view that fails would end the transaction.
    """
    ((catalog,),) = connection.execute("SELECT current_database()").fetchall()
    table = sql.name(catalog, *["main", *name_parts(source)][-2:])
    with connection.cursor() as cursor:
        try:
            return cursor.execute(query.replace("{table}", table, 1)).fetchall()
        except duckdb.Error:
            return None


def _is_later(connection: duckdb.DuckDBPyConnection, moment: datetime, charge: Row) -> bool:
    """Whether a moment is surely after a charge.

    A charge has only a date, but the public file's stamp has the time of the last publication.
    """
    stamps = [row["stamp"] for row in fetch(connection, "FROM private.published")]
    published = [int(stamp.split(":")[1]) / 1e9 for stamp in stamps]
    after = any(moment.replace(tzinfo=UTC).timestamp() > seconds for seconds in published)
    return after or moment.date() > charge["charged_on"]
