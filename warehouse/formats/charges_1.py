"""Work out how format 1's charges read their sources, which that format did not record."""

import json
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import duckdb

from warehouse import sql
from warehouse.connection import fetch
from warehouse.names import fold_name, name_parts

Row = dict[str, Any]

# Clocks that only format 1 had. It dated text by the day written, whatever the offset; and it let a
# folder above the source, such as `day=2025-03-01`, date every row.
OFFSETS_IGNORED, FROM_OUTER_FOLDER = "written, offsets ignored", "from a folder above"


def reconstruct_readings(connection: duckdb.DuckDBPyConnection) -> None:
    """A row of `private.readings` for each charge, with NULL for what cannot be known."""
    charges, places = defaultdict(list), defaultdict(list)
    for charge in fetch(connection, "FROM audit.ledger ORDER BY charge_id"):
        charges[charge["source"]].append(charge)
    for row in fetch(connection, "FROM private.locations ORDER BY rowid"):
        places[row["source"]].append(row["location"])
    for source, own in charges.items():
        # Each charge on an outside source added one place, in order.
        locations: list[Any] = places[source] or [""] * len(own)
        if len(locations) != len(own):
            locations = [None] * len(own)
        dated = [charge for charge in own if charge["period_column"]]
        days = _days(connection, dated[-1], places[source]) if dated else (None, None, None)
        connection.executemany(
            "INSERT INTO private.readings VALUES (?, ?, ?, ?, ?)",
            [(c["charge_id"], at, *days) for c, at in zip(own, locations, strict=True)],
        )


def _days(
    connection: duckdb.DuckDBPyConnection, charge: Row, places: list[str]
) -> tuple[str | None, str | None, int | None]:
    """The clock, date order and first year of the period column, as the source stands now."""
    name = charge["period_column"]
    if places:
        outer = any(f"/{name}=" in fold_name(place) for place in places)
        return FROM_OUTER_FOLDER if outer else None, None, None
    type_name = _column_type(connection, charge["source"], name)
    loads = fetch(
        connection,
        "FROM private.loads WHERE table_name = ? AND format <> 'parquet' ORDER BY rowid",
        charge["source"],
    )
    columns = json.loads(loads[-1]["reading"])["columns"] if loads else []
    loaded: Row = next((column for column in columns if fold_name(column["name"]) == name), {})
    if type_name is None:
        clock = None
    elif "TIME ZONE" in type_name:
        # One row without an offset makes `load` keep such a column as text.
        replaced = loads and _is_later(connection, loads[0]["loaded_at"], charge)
        clock = OFFSETS_IGNORED if replaced else "zoned"
    else:
        clock = "written" if type_name.startswith(("DATE", "TIMESTAMP")) else OFFSETS_IGNORED
    return clock, loaded.get("style"), loaded.get("first_year")


def _column_type(connection: duckdb.DuckDBPyConnection, source: str, name: str) -> str | None:
    """Asked on a cursor of its own, since a view that fails would end the transaction."""
    ((catalog,),) = connection.execute("SELECT current_database()").fetchall()
    table = sql.name(catalog, *["main", *name_parts(source)][-2:])
    with connection.cursor() as cursor:
        try:
            described = cursor.execute(f"DESCRIBE FROM {table}").fetchall()
        except duckdb.Error:
            return None
    return next((row[1] for row in described if fold_name(row[0]) == name), None)


def _is_later(connection: duckdb.DuckDBPyConnection, moment: datetime, charge: Row) -> bool:
    """A charge has only a date. The public file's stamp has the time of the last publication."""
    stamps = [row["stamp"] for row in fetch(connection, "FROM private.published")]
    published = [int(stamp.split(":")[1]) / 1e9 for stamp in stamps]
    after = any(moment.replace(tzinfo=UTC).timestamp() > seconds for seconds in published)
    return after or moment.date() > charge["charged_on"]
